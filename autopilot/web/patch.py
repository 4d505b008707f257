"""Splits a diff into files and lines, for colouring. Pure."""

import re
from dataclasses import dataclass

from autopilot.core.text import start_of

MOST_LINES = 3000
MOST_FILES = 200  # that get any lines
_WIDTH = 1000  # characters of a line; a minified file is one line
_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class FilePatch:
    path: str
    added: int
    removed: int
    lines: list[tuple[str, str]]  # kind and text
    left_out: int


def split_patch(diff: str, most_lines: int = MOST_LINES) -> list[FilePatch]:
    """Every file is listed, with an equal share of the lines. What one leaves goes to the rest."""
    sections = [_read(each) for each in re.split(r"^diff --git ", diff, flags=re.MULTILINE)[1:]]
    shares, room, count = {}, most_lines, min(len(sections), MOST_FILES)
    for done, n in enumerate(sorted(range(count), key=lambda n: len(sections[n][1]))):
        shares[n] = min(len(sections[n][1]), room // (count - done))
        room -= shares[n]
    files = []
    for n, (path, lines) in enumerate(sections):
        kinds = [kind for kind, _ in lines]
        shown = [(kind, start_of(text, _WIDTH)) for kind, text in lines[: shares.get(n, 0)]]
        added, removed = kinds.count("added"), kinds.count("removed")
        files.append(FilePatch(path, added, removed, shown, len(lines) - len(shown)))
    return files


def _read(section: str) -> tuple[str, list[tuple[str, str]]]:
    names, *rest = section.rstrip("\n").split("\n")
    first = next((n for n, line in enumerate(rest) if line.startswith("@@")), 0)
    path = names[: len(names) // 2].strip('"').removeprefix("a/")  # renames are off
    return path, [(_KINDS.get(line[:1], "same"), line) for line in rest[first:]]
