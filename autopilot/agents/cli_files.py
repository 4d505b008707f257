"""Reads the files that configure an agent's CLI, as leniently as any of them does."""

import json
import os
import re
from pathlib import Path
from typing import Any

from autopilot.agents.json_extract import Json
from autopilot.config.text_files import read_text
from autopilot.core.problems import BadInput
from autopilot.jobs.agent_protocol import Unstartable

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


def unreadable(place: object, cause: object) -> Unstartable:
    """Such a file may hold deny rules, so no agent starts without it."""
    return Unstartable(f"{place}: {cause}. Correct the file, which may hold rules for the agent")


def read_file(path: Path) -> str:
    """Empty if there is no such file, or only a link to none. Raises Unstartable."""
    try:
        return read_text(path) if os.path.exists(path) else ""
    except BadInput as error:
        raise Unstartable(str(error)) from None


def differs_from_checkout(file: Path, worktree: Path, checkout: Path) -> bool:
    own = checkout / file.relative_to(worktree)
    return not own.is_file() or own.read_bytes() != file.read_bytes()


def read_jsonc(path: Path) -> Json:
    return parse_jsonc(read_file(path), path)


def parse_jsonc(text: str, source: object) -> Json:
    """A JSON object that may have comments and trailing commas. Raises Unstartable."""
    text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    try:
        value = json.loads(_LAST_COMMA.sub(r"\1", text)) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise unreadable(f"{source}:{error.lineno}", f"this is not JSON ({error.msg})") from None
    if not isinstance(value, dict):
        raise unreadable(source, "this is not a JSON object")
    return value


def merged(*layers: Json, joined: tuple[str, ...] = ()) -> Json:
    """Later values win, at any depth, but lists under the `joined` keys add up.

    Keys keep their order, on which opencode's rules depend.
    """
    result: Json = {}
    for key, new in (item for layer in layers for item in layer.items()):
        old = result.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            result[key] = merged(old, new, joined=joined)
        elif key in joined and isinstance(old, list) and isinstance(new, list):
            result[key] = [*old, *(item for item in new if item not in old)]
        else:
            result[key] = new
    return result


def strings(value: Any) -> list[str]:
    """A setting that is one text or a list of them."""
    return [
        item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)
    ]
