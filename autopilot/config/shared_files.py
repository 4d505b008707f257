"""Reads and checks the `shared` setting."""

import difflib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autopilot.config.paths import clean, path_error
from autopilot.config.shell_syntax import syntax_error
from autopilot.config.validation_errors import Keys, quoted
from autopilot.config.yaml import read_yaml
from autopilot.core.problems import BadInput
from autopilot.core.shared_files import UNION
from autopilot.core.text import printable
from autopilot.storage.state_paths import SETTINGS

_CHOICES = "write `union` to keep the lines of both sides, or the command that makes the file"
_NO_COMMANDS = {"ours", "theirs", "both", "base", "merge", "merge=union", "append", "auto"}
_NO_COMMANDS |= {"true", "false", "yes", "no"}


def shared_paths(checkout: Path) -> tuple[str, ...]:
    """For reading a plan, which errors in the settings must not prevent."""
    if (checkout / SETTINGS).is_file():
        with suppress(BadInput):
            entries = _entries(read_yaml(checkout / SETTINGS).data)
            return tuple(clean(path) for path in entries if not path_error(path))
    return ()


def shared_errors(data: object) -> Iterator[tuple[Keys, str]]:
    """`data` is the settings file, before validation has dropped its empty values."""
    for path, rule in _entries(data).items():
        if error := path_error(path):
            yield ("shared", path), error
        elif isinstance(rule, str | None) and (error := _rule_error((rule or "").strip())):
            yield ("shared", path), f"the shared file {quoted(path)} {error}"


def _entries(data: object) -> dict[str, object]:
    shared = data.get("shared") if isinstance(data, dict) else None
    return shared if isinstance(shared, dict) else {}


def _rule_error(rule: str) -> str | None:
    if rule == UNION:
        return None
    if not rule:
        return f"has no rule; {_CHOICES}"
    misspelt = rule.isalpha() and difflib.get_close_matches(rule.lower(), [UNION], cutoff=0.75)
    if misspelt or rule.lower() in _NO_COMMANDS:
        return f"has the unknown rule {quoted(rule)}; {_CHOICES}"
    if printable(rule) != rule:
        return "has a control character in its command; remove it"
    if complaint := syntax_error(rule):
        return f"has a command that bash cannot parse ({complaint}); correct it"
    return None
