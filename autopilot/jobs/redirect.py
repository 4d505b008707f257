"""Rewrites paths into the user's checkout so that they lead to a job's worktree."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

# Where a path can begin in a variable or a command. `/app` does not begin in `$PWD/app`.
_BEFORE = r"""(?:^|[\s=,;(\[<>|&@]|:(?!//)|://|(?<!\S)-[A-Za-z])["']?"""
_REST = r"""/[^\s:"',;)&|<>\0]*"""
_BELOW = rf"(?:{_REST})?(?![\w.+@~-])"
_ANY_PATH = re.compile(rf"{_BEFORE}((?:~|\$HOME|\$\{{HOME\}})?{_REST})")
_MAX_SCRIPT_BYTES = 1_000_000


def paths_in(text: str) -> dict[str, Path]:
    """The absolute paths in a command or a variable, by how they are written."""
    return {
        written: Path(os.path.expanduser(re.sub(r"^\$\{?HOME\}?", "~", written)))
        for written in _ANY_PATH.findall(text)
    }


def redirect(
    text: str, moves: Mapping[Path, Path], unless: Callable[[Path, Path], bool] | None = None
) -> str:
    """Replaces each folder in `moves`, also where it is reached by `~` or through a link.

    The deepest folder decides, so one that moves to itself is an exception to the one around it.
    `unless` is asked with each path and what it would become.
    """
    spellings = {str(folder): folder for folder in moves} | _other_spellings(text, moves)
    if not any(spelling in text for spelling in spellings):
        return text

    def moved(match: re.Match[str]) -> str:
        before, folder, below = match[1], spellings[match[2]], match[3]
        inner = os.path.normpath(f".{below}")
        old, new = folder / inner, moves[folder] / inner
        if inner.split("/")[0] in ("..", ".git") or old == new or (unless and unless(old, new)):
            return match[0]
        return f"{before}{moves[folder]}{below}"

    folders = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(f"({_BEFORE})({folders})({_BELOW})", moved, text)


def read_script(file: Path) -> str | None:
    """None for a program, a large file or anything that cannot be read."""
    try:
        if not file.is_file() or file.stat().st_size > _MAX_SCRIPT_BYTES:
            return None
        with file.open("rb") as opened:
            start = opened.read(1024)
            return None if b"\0" in start else os.fsdecode(start + opened.read())
    except OSError:
        return None


def redirect_script(text: str, moves: Mapping[Path, Path]) -> str:
    """Like `redirect`, but a Python script still starts if its interpreter's path has a space."""
    first, _, rest = text.partition("\n")
    if not (shebang := re.fullmatch(r"#! ?(/\S+/python[\d.]*)(.*)", first)):
        return redirect(text, moves)
    python, options, rest = redirect(shebang[1], moves), shebang[2], redirect(rest, moves)
    if " " in python or len(python) > 120:  # more than some kernels read
        # To the shell this is `exec`, and to Python a string.
        return f"#!/bin/sh\n'''exec' \"{python}\"{options} \"$0\" \"$@\"\n' '''\n{rest}"
    return f"#!{python}{options}\n{rest}"


def _other_spellings(text: str, moves: Mapping[Path, Path]) -> dict[str, Path]:
    found = {}
    for written, path in paths_in(text).items():
        for above, start in zip((path, *path.parents), _starts(written), strict=False):
            if (real := Path(os.path.realpath(above))) in moves:
                found[start] = real
    return found


def _starts(written: str) -> list[str]:
    """`~/a/b`, `~/a` and `~`."""
    path = Path(written)
    return [str(each) for each in (path, *path.parents) if each.name]
