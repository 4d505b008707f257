"""What to call a todo or a lone spec, where its own first line says too little."""

import json
import re
from contextlib import suppress
from pathlib import Path

from autopilot.core.text import one_line

_GENERIC = re.compile(
    r"(?:[\W_]*(?:implementation|fix|tasks?|lists?|plans?|specs?|proposal|design|requirements|prd"
    r"|docs|scripts))*[\W_]*",
    re.I,
)
_NUMBERED = re.compile(r"\d[\d.]*[.)]? ")
_JSON_KEYS = ("title", "name", "description", "project")


def is_generic(name: str) -> bool:
    """`tasks` and `Implementation Plan` say what kind of file it is, and not which work."""
    return bool(_GENERIC.fullmatch(name[:80]))


def title_at(path: Path, stated: str) -> str:
    """`stated` is what the text calls itself. In a file like tasks.md, the folder may say more."""
    if not is_generic(path.stem):
        return one_line(stated) or path.stem
    if not (is_generic(stated) or _NUMBERED.match(stated)):  # `1. Setup` is its first section
        return one_line(stated)
    return folder_title(path.parent)


def folder_title(folder: Path) -> str:
    """The nearest name that is not generic: `taskmaster`, for .taskmaster/tasks."""
    names = (each.name for each in (folder, *folder.parents))
    return one_line(next((name.lstrip(".") for name in names if not is_generic(name)), "todo"))


def json_title(text: str) -> str | None:
    """None if it is not JSON, and empty if it names nothing."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), list):
            return ""
        if isinstance(data, dict):
            named = (data.get(key) for key in _JSON_KEYS)
            return next((one_line(name, 80) for name in named if isinstance(name, str)), "")
    return None
