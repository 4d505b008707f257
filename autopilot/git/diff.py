"""Reads what changed between two commits. It never holds more than one small file at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from autopilot.core.base import Sha
from autopilot.core.outcomes import Change
from autopilot.core.size_limits import (
    MAX_DIFF_BYTES,
    MAX_FILE_BYTES,
    MAX_GROWTH_BYTES,
    MAX_NEW_FILES,
    show_size,
)
from autopilot.git.blobs import Counts, read_blobs
from autopilot.git.changed_files import MAX_COMPARED_BYTES, ChangedFile, changed_files, read_patches
from autopilot.git.huge_files import STAND_IN_BLOBS
from autopilot.git.patch_identity import Blobs, Edit, identity
from autopilot.git.repository import Repository

_MAX_REMEMBERED_FILES = 5_000
_NO_MARKERS: Counter[str] = Counter()


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    status: str  # A, M, D or T
    lines: int  # added plus removed. A file that is too large to compare counts as rewritten
    markers: str = ""  # a character for each conflict marker that it gained, as in "<=>"
    size: int = 0
    growth: int = 0  # in bytes; none for a file that was only moved
    blob: str | None = None
    is_link: bool = False

    @property
    def extent(self) -> str:
        return show_size(self.size) if self.size > MAX_COMPARED_BYTES else f"{self.lines} lines"

    @property
    def is_too_large(self) -> bool:
        return self.was_set_aside or (self.size > MAX_FILE_BYTES and self.growth > MAX_GROWTH_BYTES)

    @property
    def was_set_aside(self) -> bool:
        return self.blob in STAND_IN_BLOBS


@dataclass(frozen=True)
class Diff:
    """One that is too large has not been read, so its files have no lines or markers."""

    files: tuple[FileChange, ...]
    patch: str | None = None  # its identity; None if nothing differs

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def growth(self) -> int:
        return sum(file.growth for file in self.files)

    @property
    def new_paths(self) -> list[str]:
        return [file.path for file in self.files if file.status == "A" and file.growth]

    @property
    def is_too_large(self) -> bool:
        too_much = self.growth > MAX_DIFF_BYTES or len(self.new_paths) > MAX_NEW_FILES
        return too_much or any(file.is_too_large for file in self.files)


# Several steps in a row ask about one diff, and commits never change.
_remembered = WeakKeyDictionary[Repository, dict[tuple[Sha, Sha], Diff]]()


async def read_diff(repo: Repository, base: Sha, head: Sha) -> Diff:
    known = _remembered.setdefault(repo, {})
    if diff := known.get((base, head)):
        return diff
    diff = await _read(repo, base, head)
    if sum(len(each.files) + 1 for each in known.values()) > _MAX_REMEMBERED_FILES:
        known.clear()
    known[base, head] = diff
    return diff


async def describe_change(repo: Repository, base: Sha, head: Sha) -> Change:
    return Change(base, head, await repo.tree(head), (await read_diff(repo, base, head)).patch)


async def _read(repo: Repository, base: Sha, head: Sha) -> Diff:
    files = await changed_files(repo.git, base, head)
    contents = _Contents(files)
    if not Diff(contents.changes()).is_too_large:
        await contents.read(repo, base, head)
    return Diff(contents.changes(), identity(files, contents.placed))


class _Contents:
    """What is kept of the changed files as they stream past."""

    def __init__(self, files: Sequence[ChangedFile]) -> None:
        self.placed: dict[Blobs, str] = {}
        self._files = files
        self._edits: dict[str, dict[str, Edit]] = defaultdict(dict)  # by old blob, then by new
        self._lines: dict[str, int] = {}
        self._markers: dict[str, Counter[str]] = {}

    async def read(self, repo: Repository, base: Sha, head: Sha) -> None:
        if any(file.status == "M" and not file.is_large for file in self._files):
            options = ("--patch", "--text", "--full-index", "--unified=3", "--diff-filter=M")
            await read_patches(repo.git, (*options, base, head), self._files, self._take_patch)
        blobs = (blob for file in self._files for blob in file.blobs)
        await read_blobs(repo.git, blobs, lambda blob: _BlobReader(self, blob))

    def changes(self) -> tuple[FileChange, ...]:
        old_blobs = {file.old.id for file in self._files}
        return tuple(self._change(file, moved=file.new.id in old_blobs) for file in self._files)

    def is_edited(self, blob: str) -> bool:
        return blob in self._edits

    def take_blob(self, blob: str, counts: Counts, text: bytes) -> None:
        self._lines[blob] = counts.lines
        if counts.markers:
            self._markers[blob] = counts.markers
        for edit in self._edits.get(blob, {}).values():
            if b"\0" not in text:  # a binary file has no lines that could move
                self.placed[edit.blobs] = edit.placed_in(text)

    def _take_patch(self, patch: bytearray) -> None:
        if edit := Edit.of(patch):
            self._edits[edit.blobs[0]][edit.blobs[1]] = edit

    def _change(self, file: ChangedFile, *, moved: bool) -> FileChange:
        old, new = file.old.id, file.new.id
        if edit := self._edits.get(old, {}).get(new):
            lines = edit.lines
        else:
            lines = 0 if old == new else self._lines.get(old, 0) + self._lines.get(new, 0)
        gained = self._markers.get(new, _NO_MARKERS) - self._markers.get(old, _NO_MARKERS)
        return FileChange(
            file.path,
            file.status,
            lines,
            markers="".join(gained.elements()),
            size=file.new.size,
            growth=0 if moved else max(file.new.size - file.old.size, 0),
            blob=new if file.new.is_blob else None,
            is_link=file.new.is_link,
        )


class _BlobReader(Counts):
    def __init__(self, contents: _Contents, blob: str) -> None:
        super().__init__()
        self._contents, self._blob = contents, blob
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> None:
        super().feed(data)
        if self._contents.is_edited(self._blob):
            self._pieces.append(data)

    def end(self) -> None:
        super().end()
        self._contents.take_blob(self._blob, self, b"".join(self._pieces))
