import pytest

from autopilot.config.secrets import known_secrets, notify_urls
from autopilot.core.settings import Settings


def test_notify_urls_come_from_the_environment():
    settings = Settings(notify=["$ONE", "${TWO}", "$UNSET", "json://u:pa$$word@host"])
    urls = notify_urls(settings, {"ONE": "json://one", "TWO": "json://two"})
    assert urls == ["json://one", "json://two", "json://u:pa$$word@host"]


def test_forge_and_notify_secrets_are_withheld_and_provider_keys_only_masked(tmp_path):
    settings = Settings(forge={"token_env": "MINE"}, runner={"api_key_env": "T"}, notify="$HOOK")
    withheld = {name: f"value-of-{name}" for name in ("GH_TOKEN", "MINE", "T", "HOOK")}
    passed = {"ANTHROPIC_API_KEY": "provider-key", "EDITOR": "a-long-editor"}
    environ = {**withheld, **passed, "GITEA_TOKEN": "short", "ALIAS": "x value-of-MINE"}
    secrets = known_secrets(settings, tmp_path, environ)
    assert secrets.scrub(environ) == passed
    assert secrets.values == {*withheld.values(), "provider-key"}


def test_secrets_in_files_and_agent_settings_are_known(tmp_path):
    body = "A1" * 32
    (tmp_path / "app.pem").write_text(f"-----BEGIN KEY-----\n{body}\n-----END KEY-----\n")
    (tmp_path / ".env").write_text(
        "export DB_PASSWORD='single quoted'\nSECRET_KEY_BASE = bare-value # note\r\n"
        'apiToken="double quoted"\nHOST=not-a-secret\nTOKEN_URL=https://example.com\nKEY=short\n'
        "KEYBOARD=us-international\n"
    )
    (tmp_path / ".env.example").write_text("API_KEY=your-key-here\n")
    settings = Settings(
        copy=[".env*", "missing"],
        forge={"app": {"id": 1, "private_key_file": "app.pem"}},
        agents={"a": {"kind": "claude", "env": {"MY_KEY": "agents-key", "MODE": "quick-mode"}}},
    )
    secrets = known_secrets(settings, tmp_path, {})
    single_lines = {value for value in secrets.values if "\n" not in value}
    assert single_lines == {"single quoted", "bare-value", "double quoted", "agents-key", body}
    assert secrets.withheld == frozenset()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_secret_in_a_file_saved_on_windows_is_known(tmp_path, encoding):
    (tmp_path / ".env").write_text("API_KEY=from-powershell\n", encoding, newline="\r\n")
    assert known_secrets(Settings(copy=[".env"]), tmp_path, {}).values == {"from-powershell"}
