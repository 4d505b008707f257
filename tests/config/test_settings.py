import os

import pytest

from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput
from autopilot.core.settings import Settings


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "autopilot.yaml").write_text(text)
        return read_settings(tmp_path)[0]

    return read


def test_the_file_and_every_value_are_optional(tmp_path, read):
    assert read_settings(tmp_path) == (Settings(), [])
    assert read("# nothing yet\n") == Settings()
    assert read("version: 1\nreview:\nlimits: {budget_usd: null, retries: }\ncopy:\n") == Settings()


@pytest.mark.parametrize(("text", "value"), [("true", True), ("no", False), ("auto", "auto")])
def test_ci_expected(read, text, value):
    assert read(f"ci: {{expected: {text}}}").ci.expected == value


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, read, encoding):
    text = "verify: |\n  make café\n  make test\nlimits:\n  retries: 5\n"
    clean = read(text)
    (tmp_path / "autopilot.yaml").write_text(text, encoding, newline="\r\n")
    assert read_settings(tmp_path) == (clean, [])


def test_commas_part_paths_and_names_but_not_addresses(read):
    settings = read(
        "protected: infra/**, *.{pem,{key,crt}}\ncopy: .env, .env.local\npr: {labels: ['a, b']}\n"
        "notify: mailto://host?to=a,b\n"
    )
    assert settings.protected == ("infra/**", "*.{pem,{key,crt}}")
    assert settings.copied == (".env", ".env.local")
    assert (settings.pr.labels, settings.notify) == (("a, b",), ("mailto://host?to=a,b",))


def test_values_become_what_their_key_needs(read):
    settings = read(
        "verify: true\nbase: 1.10\ncopy: .\\.env\nlimits: {job_timeout: 1h30m}\n"
        "agents: {mine: {kind: command, argv: [run, 5], env: {DEBUG: no}}}\n"
        "roles: {default: [mine, codex], review: claude}"
    )
    assert (settings.verify, settings.base, settings.copied) == ("true", "1.10", (".env",))
    assert settings.limits.job_timeout == 5400
    assert settings.agents["mine"].env == {"DEBUG": "no"}
    assert settings.roles == {"default": ("mine", "codex"), "review": ("claude",)}


def test_every_error_is_reported_at_once(read):
    errors = {
        "verfy:": "did you mean `verify`?",
        "limits: {retrys: 1}": "did you mean `retries`?",
        "ci: {expected: maybe}": "must be true or false or 'auto', not `maybe`",
        "max_parallel: 0": "must be greater than 0",
        "merge: {method: sqash}": "did you mean `squash`?",
        "forge: {poll: soon}": "not a duration",
        "agents: {mine: {kind: command}}": "needs `argv`",
        "roles: {default: mine, review: cluade}": "did you mean `claude`?",
        "hooks: {after_compete: []}": "did you mean `after_complete`?",
        "copy: [../.env]": "leaves the repository",
        "subagents: {ios: {prompt: /etc/hosts}}": "leaves the repository",
        "base: -x": "cannot be a branch",
    }
    with pytest.raises(BadInput) as caught:
        read("\n".join(errors))
    problems = caught.value.problems
    assert [problem.line for problem in problems] == list(range(1, len(errors) + 1))
    for problem, words in zip(problems, errors.values(), strict=True):
        assert words in problem.message


def test_a_notification_url_is_not_echoed(read):
    with pytest.raises(BadInput) as caught:
        read("runner: tgram://secret-token/1")
    assert "secret-token" not in str(caught.value)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda path: path.write_bytes("\n# café".encode("cp1252")),
            ":2: error: this is not UTF-8",
        ),
        (lambda path: path.with_suffix(".yml").touch(), "rename it autopilot.yaml"),
        (lambda path: path.write_bytes(b"#" * 3_000_000), "limit of 2 MiB"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, make, words):
    make(tmp_path / "autopilot.yaml")
    with pytest.raises(BadInput, match=words):
        read_settings(tmp_path)
