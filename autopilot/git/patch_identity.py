"""Names a change, so that evidence can be bound to it. Pure.

Two changes have one name if they make the same edits, byte for byte, at the same places in files of
the same names and modes. Line numbers play no part, so the name outlasts a clean rebase.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autopilot.core.state import PATCH_PREFIX
from autopilot.git.changed_files import ChangedFile

Blobs = tuple[str, str]  # a file's old and new

_INDEX = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)
_HUNK = re.compile(rb"\n@@ -(\d+)(?:,(\d+))? .*")
_MAX_SEARCHED_BYTES = 500_000_000  # in one file, for all its hunks
_MAX_REPEATS = 100


@dataclass(frozen=True)
class Edit:
    """What a patch does to one file."""

    blobs: Blobs
    lines: int  # added plus removed
    digest: str  # of its hunks, less their line numbers
    spans: tuple[tuple[int, int], ...]  # of the old file, for each hunk: first line, and how many

    @classmethod
    def of(cls, patch: bytearray) -> "Edit | None":
        """None if it has no hunk."""
        hunks, index = list(_HUNK.finditer(patch)), _INDEX.search(patch)
        if not (hunks and index):
            return None
        digest, ends = hashlib.sha256(), [*(hunk.start() for hunk in hunks[1:]), len(patch)]
        with memoryview(patch) as view:
            for hunk, end in zip(hunks, ends, strict=True):
                digest.update(b"\n@@")
                digest.update(view[hunk.end() : end])
        return cls(
            (index[1].decode(), index[2].decode()),
            sum(patch.count(sign, hunks[0].start()) for sign in (b"\n+", b"\n-")),
            digest.hexdigest(),
            tuple((int(hunk[1]), int(hunk[2] or 1)) for hunk in hunks),
        )

    def placed_in(self, old: bytes) -> str:
        """Its digest, and for each hunk how many earlier places in the old file look the same."""
        if len(self.spans) * len(old) > _MAX_SEARCHED_BYTES:
            return f"{self.digest} at {self.spans}"
        text, places, line, start = b"\n" + old, [], 1, 0  # a line starts at the newline before it
        for first, count in self.spans:
            start, line = _skip_lines(text, start, first - line), first
            lines = text[start : _skip_lines(text, start, count) + 1]
            repeats = _repeats_before(text, lines, start)
            places.append(f"repeat {repeats}" if repeats < _MAX_REPEATS else f"line {first}")
        return f"{self.digest} at {places}"


def identity(files: Sequence[ChangedFile], edits: Mapping[Blobs, str]) -> str | None:
    """`edits` holds what `placed_in` gave. Any other file is named by all of its content."""
    digest = hashlib.sha256()
    for file in files:
        blobs = file.old.id, file.new.id
        only_mode = blobs[0] == blobs[1]
        content = "" if only_mode else edits.get(blobs) or " ".join(blobs)
        entry = f"{file.path}\0{file.old.mode} {file.new.mode} {content}\0"
        digest.update(entry.encode(errors="surrogateescape"))
    return PATCH_PREFIX + digest.hexdigest()[:40] if files else None


def _skip_lines(text: bytes, position: int, count: int) -> int:
    for _ in range(count):
        if (position := text.find(b"\n", position + 1)) < 0:
            return len(text)
    return position


def _repeats_before(text: bytes, lines: bytes, position: int) -> int:
    """They may overlap, which `bytes.count` does not allow."""
    repeats, found = 0, text.find(lines)
    while found < position and repeats < _MAX_REPEATS:
        repeats, found = repeats + 1, text.find(lines, found + 1)
    return repeats
