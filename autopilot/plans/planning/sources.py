"""Reads a todo from a file, from a folder's Markdown files, or from a stream."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from autopilot.config.markdown import MAX_LINES
from autopilot.config.text_files import KIB, MAX_MARKDOWN_BYTES, decode, read_text, unix_lines
from autopilot.core.problems import BadInput, Problem
from autopilot.plans.reader import PLAN_FILE
from autopilot.plans.titles import folder_title
from autopilot.plans.todo import DONE, MARKDOWN, Todo, read_todo, stated_title

STDIN = "stdin"


def todo_of_file(path: Path, name: str) -> Todo:
    """`name` is its path as the user could type it."""
    if path.is_file() and os.access(path, os.R_OK):  # else `read_todo` says what is wrong
        with path.open("rb") as file:
            _refuse_oversized(file.read(MAX_MARKDOWN_BYTES + 1), name)
    return read_todo(path)


def todo_of_folder(folder: Path, name: str) -> Todo:
    """Each file follows a line with its path, so that the agents can tell them apart."""
    if (folder / PLAN_FILE).exists():
        fix = f"run it with `autopilot run {shlex.quote(name)}`"
        raise BadInput(Problem(f"this is a plan already; {fix}", name))
    text = ""
    for path in _markdown_files(folder):
        file = os.path.join(name, path.relative_to(folder))
        if path.stat().st_size > MAX_MARKDOWN_BYTES:
            raise _oversized(file)
        if content := read_text(path, file).strip("\n"):
            text += f"==> {file} <==\n\n{content}\n\n"
        _refuse_oversized(text.encode(errors="replace"), name, "name one of its files, or ")
    if not text:
        raise BadInput(Problem("the folder has no Markdown file with text; name a file", name))
    return Todo(folder, text.removesuffix("\n"), folder_title(folder), opted_in=False)


def todo_of_stream(stream: BinaryIO) -> Todo:
    data = stream.read(MAX_MARKDOWN_BYTES + 1)
    _refuse_oversized(data, STDIN)
    text = unix_lines(decode(data, STDIN))
    return Todo(Path(STDIN), text, stated_title(text, STDIN) or "todo", opted_in=False)


def _markdown_files(folder: Path) -> Iterator[Path]:
    """A link is passed over, since it could put any file of this machine into a prompt."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != DONE and not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.suffix.lower() in MARKDOWN and not path.is_symlink():
                yield path


def _refuse_oversized(data: bytes, name: str, other_way: str = "") -> None:
    if len(data) > MAX_MARKDOWN_BYTES or data.count(b"\n") > MAX_LINES:
        raise _oversized(name, other_way)


def _oversized(name: str, other_way: str = "") -> BadInput:
    cause = f"this is over a todo's limit of {MAX_MARKDOWN_BYTES // KIB} KiB or {MAX_LINES:,} lines"
    if name == STDIN:
        return BadInput(Problem(f"{cause}; send only the tasks that you want", name))
    part = shlex.quote(f"Do the first 5 open tasks of {name}")
    fix = (
        f"{other_way}pipe only the tasks that you want into autopilot plan -. If it is committed "
        f"on the base, naming them is enough: `echo {part} | autopilot plan -`"
    )
    return BadInput(Problem(f"{cause}; {fix}", name))
