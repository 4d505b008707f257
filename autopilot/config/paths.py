"""Paths and branch names as people write them, and the rules that they must keep."""

import os
import posixpath
import re
from pathlib import Path

import bracex

from autopilot.config.validation_errors import quoted

MAX_PATH = 1024
MAX_EXPANSIONS = 256
MAX_WILDCARDS = 8

_BRANCH_RULES = [
    (r"^$", "it is empty"),
    (r"[\s\x00-\x1f\x7f]", "it holds a space or a control character"),
    (r"[~^:?*\[\\]|\.\.|@\{", "it holds one of ~ ^ : ? * [ \\ .. @{"),
    (r"^[-+]", "it starts with `-` or `+`"),  # git would take these for an option, or a force
    (r"^/|/$|//", "it has an empty part"),
    (r"(^|/)\.|\.$|\.lock(/|$)", "a part starts with a dot, or it ends with a dot or `.lock`"),
    (r"^(HEAD|@)$|^refs/", "git reserves that name"),
]


def branch_error(name: str) -> str | None:
    """Why git would refuse or misread this branch name, with the fix."""
    cause = next((cause for rule, cause in _BRANCH_RULES if re.search(rule, name)), None)
    if len(name.encode(errors="replace")) > 240:
        cause = "it is longer than 240 bytes"
    if cause is None:
        return None
    return f"{quoted(name)} cannot be a branch: {cause}; use a name like feature/short-name"


def clean(path: str) -> str:
    """With forward slashes and no `./`. A folder keeps its closing slash."""
    path = path.strip().replace("\\", "/")
    return path and posixpath.normpath(path) + ("/" if path.endswith("/") else "")


def path_error(path: str) -> str | None:
    """Why this is not a path or pattern inside a repository, with the fix."""
    path = clean(path)
    if not path:
        return "a path is empty; remove it"
    if len(path) > MAX_PATH or re.search(r"[\x00-\x1f]", path):
        return f"{quoted(path)} is too long or holds a control character; write one plain path"
    if len(re.findall(r"\*+", path)) > MAX_WILDCARDS:
        return f"{quoted(path)} has more than {MAX_WILDCARDS} wildcards; name a folder instead"
    try:
        names = expand(path)
    except (bracex.ExpansionLimitException, RecursionError):
        return f"{quoted(path)} stands for over {MAX_EXPANSIONS} paths; name a folder instead"
    if any(re.match(r"/|~\w*/|[A-Za-z]:/|\.\.(/|$)", name) for name in names):
        return f"{quoted(path)} leaves the repository; write it relative to the repository's root"
    if any(".git" in name.lower().split("/") for name in names):
        return f"{quoted(path)} is inside git's own folder; remove it"
    return None


def has_remark(path: str) -> bool:
    """Like `a.py (new)` or `a.py b.py`, and unlike `User Guide.md`."""
    return bool(re.search(r"`|\.[A-Za-z]\w*,? | \(.*\)$|[/*] | (?:—|→|->) ", _without_braces(path)))


def _without_braces(path: str) -> str:
    return re.sub(r"\{[^{}]*\}", "x", path.strip())


def expand(path: str) -> list[str]:
    """The clean paths that `src/{a,b}.py` stands for. Ask `path_error` first."""
    path = clean(path)
    if "{" not in path:
        return [path]
    names = bracex.expand(re.sub(r",\s+", ",", path), limit=MAX_EXPANSIONS)
    return [clean(name) for name in names if name.strip()]


def inside(folder: Path, name: str) -> Path | None:
    """`name` as a path under `folder`; None if it leads out, even by a symbolic link."""
    if "\0" in name:
        return None
    path = Path(os.path.realpath(folder / clean(name)))
    return path if path.is_relative_to(os.path.realpath(folder)) else None
