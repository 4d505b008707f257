"""A todo: reading it, and moving it to done/ when its work has merged, if it is ours to move."""

import itertools
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autopilot.config.markdown import blocks, front_matter_title, tidy, title_of
from autopilot.config.text_files import MAX_MARKDOWN_BYTES, open_leniently, read_text
from autopilot.config.yaml import parse_yaml, split_front_matter
from autopilot.core.problems import BadInput, Problem
from autopilot.core.text import one_line
from autopilot.plans.titles import is_generic, json_title, title_at

DONE = "done"
HEADING = "## Pull requests"
MARKDOWN = (".md", ".markdown")

_TODO_FOLDERS = ("todos", "todo")  # these hold done/ themselves
_STAGES = ("backlog", "doing")  # these lie beside done/
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off", "none")
_OUR_KEY = re.compile(r"^autopilot(?:\W*[:=]|\W*\w*\W*$)", re.M)
_SETTING = re.compile(r"\s*(?:[\w-]+:\s*\S*\s*)?")  # a key with one word at most
_TITLE_LINE = re.compile(r"(?:.*\n){0,3}?[#* ]*Title:[* ]*(\S.*)")


@dataclass(frozen=True)
class Todo:
    path: Path
    text: str  # the whole file
    title: str
    opted_in: bool  # `autopilot: true` in its front matter


def read_todo(path: Path) -> Todo:
    file = str(path)
    text = read_text(path, file)
    keys = _front_matter(split_front_matter(text)[0] or "", file)
    return Todo(path, text, title_at(path, stated_title(text, file)), _opts_in(keys))


def stated_title(text: str, file: str) -> str:
    """What the text calls itself. Raises BadInput if it asks for nothing."""
    if (named := json_title(text)) is not None:
        return named
    front, body = split_front_matter(text)
    if named := front_matter_title(text):
        return one_line(named)
    if not body.strip():  # then all that there is lies between two `---` lines
        body = "\n".join(line for line in (front or "").split("\n") if not _SETTING.fullmatch(line))
    if not body.strip():
        raise BadInput(Problem("the todo is empty; write what should be done", file, 1))
    labelled, heading = _TITLE_LINE.match(body), title_of(blocks(tidy(text), file))
    return one_line(labelled[1] if labelled else heading or body.strip().partition("\n")[0])


def _opts_in(keys: dict[str, object]) -> bool:
    return str(keys.get("autopilot")).lower() in _YES


def _front_matter(front: str, file: str) -> dict[str, object]:
    """Front matter that does not mention autopilot is another tool's, and may be anything."""
    try:
        document = parse_yaml(front, file, first_line=2)
        keys = document.data if isinstance(document.data, dict) else {}
        if str(keys.get("autopilot")).lower() not in _YES + _NO:
            document.error("`autopilot` must be true or false", "autopilot")
        document.finish()
    except BadInput:
        if _OUR_KEY.search(front):
            raise
        return {}
    return keys


def is_ours_to_file(path: Path, checkout: Path) -> bool:
    """Only where its place or its front matter says so. Another tool may depend on any other."""
    if path.suffix.lower() not in (*MARKDOWN, ".txt", "") or not path.is_file():
        return False
    folders = [name.lower() for name in path.relative_to(checkout).parts[:-1]]
    if path.stem.lower() in _TODO_FOLDERS or (folders and folders[0] in _TODO_FOLDERS):
        return True
    # specs/todos/tasks.md belongs to a feature that happens to have that name.
    if folders and not is_generic(path.stem):
        in_todos = folders[-1] in _STAGES or not set(folders).isdisjoint(_TODO_FOLDERS)
        if in_todos or (path.parent / DONE).is_dir():
            return True
    with open_leniently(path) as file, suppress(BadInput):
        keys = _front_matter(split_front_matter(file.read(MAX_MARKDOWN_BYTES))[0] or "", str(path))
        return _opts_in(keys) and not keys.keys() >= {"id", "status"}  # a tracker's own record
    return False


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
