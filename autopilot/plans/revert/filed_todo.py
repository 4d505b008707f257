"""Takes a todo back out of done/, without the list of PRs that finishing gave it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from autopilot.plans.todo import HEADING, done_folder

_LIST = re.compile(rf"(\r\n|\n|\r)\1{re.escape(HEADING)}\1\1((?:- [^\r\n]*\1)+)")


@dataclass(frozen=True)
class FiledTodo:
    path: Path
    original: bytes


def find_filed(todo: Path, names: Collection[str], size: int | None) -> FiledTodo | None:
    """The copy whose list names one of these PRs, since a namesake may lie beside it.

    Only its earlier `size` tells whether its last line had an ending.
    """
    folder, numbered = done_folder(todo), re.compile(rf"{re.escape(todo.stem)}(-\d+)?")
    for path in sorted(folder.iterdir() if folder.is_dir() else ()):
        if not (path.suffix == todo.suffix and numbered.fullmatch(path.stem) and path.is_file()):
            continue
        if (original := _without_list(path.read_bytes(), names, size)) is not None:
            return FiledTodo(path, original)
    return None


def _without_list(data: bytes, names: Collection[str], size: int | None) -> bytes | None:
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # so that its byte order mark stays as it is
        encoding += "-le" if data.startswith(b"\xff") else "-be"
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    text = data.decode(encoding, errors)
    for found in reversed(list(_LIST.finditer(text))):
        if any(f"- {name} " in found[2] for name in names):
            above, below = text[: found.start()], text[found.end() :]
            bare = not below and len(above.encode(encoding, errors)) == size
            return (above if bare else above + found[1] + below).encode(encoding, errors)
    return None
