"""Reads the contents of files from git a piece at a time, so that none is too large."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Protocol

from autopilot.git.command import Git, GitError, GitResult
from autopilot.processes.run import EnoughOutput

_MARKER = re.compile(rb"\n(?:(<{7}|>{7}|\|{7})(?= |\r?\n)|(={7})(?=\r?\n))")
_MARKER_SPAN = 10  # with the line ends around it


class Reader(Protocol):
    def feed(self, data: bytes) -> None: ...

    def end(self) -> None: ...


async def sizes_of(git: Git, blobs: Iterable[str]) -> dict[str, int]:
    """Without reading them."""
    if not (asked := _lines(blobs)):
        return {}
    listing = await git("cat-file", "--batch-check", "--buffer", stdin=asked)
    return dict(map(_header, listing.split("\n")))


async def read_blobs(git: Git, blobs: Iterable[str], reader_for: Callable[[str], Reader]) -> None:
    if asked := _lines(blobs):
        await git("cat-file", "--batch", "--buffer", stdin=asked, on_output=_Batch(reader_for).feed)


async def search_blobs(
    git: Git, blobs: Iterable[str], values: Collection[str], *, first_only: bool = False
) -> dict[str, set[str]]:
    """For each value that some blob holds, those blobs. With `first_only`, at least one of them."""
    found: dict[str, set[str]] = {}
    needles = {value.encode(errors="surrogateescape"): value for value in values}

    def reader_for(blob: str) -> Reader:
        def note(needle: bytes) -> None:
            found.setdefault(needles[needle], set()).add(blob)
            if first_only and len(found) == len(needles):
                raise EnoughOutput

        return _Search(needles, note)

    if needles:
        await read_blobs(git, blobs, reader_for)
    return found


class Counts:
    """Of a file's lines, and of its conflict markers by their character."""

    def __init__(self) -> None:
        self.lines = 0
        self.markers: Counter[str] = Counter()
        self._tail = b"\n"

    def feed(self, data: bytes) -> None:
        self.lines += data.count(b"\n")
        self._find_markers(data)

    def end(self) -> None:
        self.lines += not self._tail.endswith(b"\n")
        self._find_markers(b"\n" * _MARKER_SPAN)

    def _find_markers(self, data: bytes) -> None:
        window = self._tail + data
        settled = max(len(window) - _MARKER_SPAN + 1, 0)  # a later one may be cut in two
        found = (match for match in _MARKER.finditer(window) if match.start() < settled)
        self.markers.update(chr(match[0][1]) for match in found)
        self._tail = window[settled:]


class _Search:
    def __init__(self, needles: Collection[bytes], on_found: Callable[[bytes], None]) -> None:
        self._needles, self._on_found = needles, on_found
        self._overlap, self._tail = max(map(len, needles)), b""

    def feed(self, data: bytes) -> None:
        window = self._tail + data
        for needle in self._needles:
            if needle in window:
                self._on_found(needle)
        self._tail = window[-self._overlap :]

    def end(self) -> None:
        pass


class _Batch:
    """Takes apart what `cat-file --batch` prints: for each blob a header, its bytes, a newline."""

    def __init__(self, reader_for: Callable[[str], Reader]) -> None:
        self._reader_for = reader_for
        self._reader: Reader | None = None
        self._header, self._left = b"", 0

    def feed(self, data: bytes) -> None:
        while data:
            if self._reader is None:
                start, newline, data = data.partition(b"\n")
                self._header += start
                if newline:
                    blob, self._left = _header(self._header.decode())
                    self._reader, self._header = self._reader_for(blob), b""
            elif self._left:
                piece, data = data[: self._left], data[self._left :]
                self._left -= len(piece)
                self._reader.feed(piece)
            else:
                self._reader.end()
                self._reader, data = None, data[1:]


def _lines(blobs: Iterable[str]) -> str:
    return "".join(f"{blob}\n" for blob in dict.fromkeys(blobs))


def _header(line: str) -> tuple[str, int]:
    blob, *_, size = line.split(" ")
    if not size.isdigit():  # git says "missing", and exits with 0
        raise GitError(("cat-file",), GitResult(1, "", f"the object {line}"))
    return blob, int(size)
