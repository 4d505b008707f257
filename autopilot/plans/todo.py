"""A todo: reading it, and moving it to done/ when its work has merged."""

import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path

from autopilot.config.markdown import blocks, tidy, title_of
from autopilot.config.text_files import read_text
from autopilot.config.yaml import parse_yaml, split_front_matter
from autopilot.core.problems import BadInput, Problem
from autopilot.core.text import one_line

DONE = "done"
HEADING = "## Pull requests"

_TODO_FOLDERS = ("todos", "todo")  # these hold done/ themselves
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off", "none")


@dataclass(frozen=True)
class Todo:
    path: Path
    text: str  # the whole file
    title: str
    opted_in: bool  # `autopilot: true` in its front matter


def read_todo(path: Path) -> Todo:
    file = str(path)
    text = read_text(path, file)
    front, body = split_front_matter(text)
    keys = _front_matter(front or "", file)
    named = keys.get("title") if isinstance(keys.get("title"), str) else None
    if not body.strip() and not named:
        raise BadInput(Problem("the todo is empty; write what should be done", file, 1))
    title = title_of(blocks(tidy(text), file)) or named or body.strip().partition("\n")[0]
    return Todo(path, text, one_line(str(title)), str(keys.get("autopilot")).lower() in _YES)


def _front_matter(front: str, file: str) -> dict[str, object]:
    """Front matter that does not mention autopilot is another tool's, and may be anything."""
    try:
        document = parse_yaml(front, file, first_line=2)
        keys = document.data if isinstance(document.data, dict) else {}
        if str(keys.get("autopilot")).lower() not in _YES + _NO:
            document.error("`autopilot` must be true or false", "autopilot")
        document.finish()
    except BadInput:
        if any(line.startswith("autopilot") for line in front.splitlines()):
            raise
        return {}
    return keys


def done_folder(path: Path) -> Path:
    """todos/done, for todos/doing/x.md and for todos/x.md. Never outside the repository."""
    folder = path.parent
    holds_done = folder.name.lower() in _TODO_FOLDERS or (folder / DONE).is_dir()
    return (folder if holds_done or (folder / ".git").exists() else folder.parent) / DONE


def finish_todo(path: Path, lines: list[str]) -> Path | None:
    """Moves the todo to done/ with `lines` appended. Its new path, or None if it is gone.

    The copy appears whole before the original goes, and a rerun recognises its own copy.
    """
    if not path.is_file():
        return None
    if path.parent.name == DONE:
        return path
    finished = _with_lines(path.read_bytes(), lines)
    folder = done_folder(path)
    folder.mkdir(parents=True, exist_ok=True)
    names = (path.name if n == 1 else f"{path.stem}-{n}{path.suffix}" for n in itertools.count(1))
    target = next(folder / name for name in names if _free_for(folder / name, finished))
    temporary = folder / f".{path.name}.tmp"
    with temporary.open("wb") as file:
        file.write(finished)
        file.flush()
        os.fsync(file.fileno())
    temporary.chmod(path.stat().st_mode)
    temporary.replace(target)
    path.unlink()
    return target


def _free_for(target: Path, content: bytes) -> bool:
    return not os.path.lexists(target) or (target.is_file() and target.read_bytes() == content)


def _with_lines(original: bytes, lines: list[str]) -> bytes:
    """The original's bytes, untouched, and then the list in its encoding and line endings."""
    if not lines:
        return original
    encoding = json.detect_encoding(original).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # appending must not write a second byte order mark
        encoding += "-le" if original.startswith(b"\xff") else "-be"
    text = original.decode(encoding, errors="replace")
    newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    items = [f"- {one_line(line, 1000).removeprefix('- ')}" for line in lines]
    gap = [""] if text.endswith(newline) else ["", ""]
    return original + newline.join([*gap, HEADING, "", *items, ""]).encode(encoding)
