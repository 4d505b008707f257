"""Gathers the secret values that the settings, the environment and the copied files hold."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

from autopilot.config.copy_globs import copy_sources
from autopilot.config.text_files import open_leniently
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings

SHORTEST_SECRET = 8  # masking `true` or `dev` would ruin every log

_FORGE_TOKENS = (
    *("GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN"),
    "GITEA_TOKEN",
)
_PROVIDER_KEY = re.compile(
    r"\w+_API_KEY|ANTHROPIC_\w*AUTH_TOKEN|CLAUDE_CODE_OAUTH_\w*TOKEN|AZURE_CLIENT_SECRET"
    r"|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)"
)
# The word ends the name, or nearly: TOKEN_URL, KEY_FILE and KEYBOARD hold no secret.
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD)S?($|[_\d](?!(\w*_)?(URL|URI|FILE|PATH|DIR|NAME|TYPE)$))", re.I
)
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")
_DOTENV = re.compile(r"\.env.*|.*\.env|\.dev\.vars")


def notify_urls(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """An entry that is `$NAME` or `${NAME}` stands for that variable, and is dropped if unset."""
    urls = (
        environ.get(name, "") if (name := _variable(entry)) else entry for entry in settings.notify
    )
    return [url for url in urls if url]


def known_secrets(settings: Settings, checkout: Path, environ: Mapping[str, str]) -> Secrets:
    named = (settings.forge.token_env, settings.runner.api_key_env)
    names = frozenset(filter(None, (*_FORGE_TOKENS, *named, *map(_variable, settings.notify))))
    withheld = _long([*(environ.get(name, "") for name in names), *notify_urls(settings, environ)])
    assigned = [pair for agent in settings.agents.values() for pair in agent.env.items()]
    assigned += _dotenv_pairs(settings, checkout)
    others = [
        *(value for name, value in environ.items() if _PROVIDER_KEY.fullmatch(name)),
        *(value for name, value in assigned if _SECRET_NAME.search(name)),
        _app_key(settings, checkout),
    ]
    # A diff puts `+` before each line of a key, and a log may indent it.
    lines = [line for value in others for line in value.splitlines() if len(line) >= 40]
    return Secrets(withheld | _long([*others, *lines]), withheld, names)


def _long(values: Iterable[str]) -> frozenset[str]:
    return frozenset(value for value in map(str.strip, values) if len(value) >= SHORTEST_SECRET)


def _variable(entry: str) -> str | None:
    match = _VARIABLE.fullmatch(entry)
    return (match[1] or match[2]) if match else None


def _app_key(settings: Settings, checkout: Path) -> str:
    app = settings.forge.app
    return _read(checkout / Path(app.private_key_file).expanduser()) if app else ""


def _dotenv_pairs(settings: Settings, checkout: Path) -> Iterator[tuple[str, str]]:
    for source in copy_sources(settings, checkout):
        path = checkout / source
        for file in path.glob("*") if path.is_dir() else [path]:
            if _DOTENV.fullmatch(file.name) and not file.name.endswith((".example", ".sample")):
                yield from _assignments(_read(file))


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    """Each value twice: as a program loads it, and as written, which is what `cat .env` leaks."""
    from dotenv.parser import parse_stream

    escapes_hidden = text.replace("\\\\", "\0\0").replace('\\"', "\0\1").replace("\\", "\0")
    # In the pieces, a line like `DIR="C:\` cannot swallow the assignments below it.
    for version in (text, *re.split("(?<=\0\n)", escapes_hidden)):
        for name, value, original, malformed in parse_stream(StringIO(version)):
            if malformed or value == "":  # other loaders accept `KEY="a";` and `KEY= #a`
                name, _, value = map(str.strip, original.string.partition("="))
                quoted = value.startswith(("'", '"')) and value[0] in value[1:]
                value = value[1:].partition(value[0])[0] if quoted else value.partition(" #")[0]
            if name and value:
                yield name, value.replace("\0", "\\").replace("\1", '"')


def _read(path: Path) -> str:
    """A file that cannot be read is reported by whatever needs it."""
    with suppress(OSError), open_leniently(path) as file:
        return file.read()
    return ""
