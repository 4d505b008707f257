"""Splits a diff into files and lines, for colouring. Pure."""

import re
from dataclasses import dataclass

MOST_LINES = 3000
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
    shares, room = {}, most_lines
    for done, n in enumerate(sorted(range(len(sections)), key=lambda n: len(sections[n][1]))):
        shares[n] = min(len(sections[n][1]), room // (len(sections) - done))
        room -= shares[n]
    files = []
    for n, (path, lines) in enumerate(sections):
        kinds, shown = [kind for kind, _ in lines], lines[: shares[n]]
        added, removed = kinds.count("added"), kinds.count("removed")
        files.append(FilePatch(path, added, removed, shown, len(lines) - len(shown)))
    return files


def _read(section: str) -> tuple[str, list[tuple[str, str]]]:
    names, *rest = section.rstrip("\n").split("\n")
    first = next((n for n, line in enumerate(rest) if line.startswith("@@")), 0)
    path = names[: len(names) // 2].strip('"').removeprefix("a/")  # renames are off
    return path, [(_KINDS.get(line[:1], "same"), line) for line in rest[first:]]
