"""Writes a job's output to disk, masked and bounded. A full disk loses output, but stops no job.

Part of the supervisor: the standard library only.
"""

import os

_MOST_HELD = 1 << 16


class Mask:
    """Replaces secrets in a stream, wherever its chunks happen to end."""

    def __init__(self, replacements: dict[bytes, bytes]) -> None:
        self._replacements = sorted(replacements.items(), key=lambda pair: -len(pair[0]))
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        """What is safe to write now. An empty chunk ends the stream."""
        data = self._held + chunk
        cut = self._safe_length(data) if chunk else len(data)
        data, self._held = data[:cut], data[cut:]
        for secret, replacement in self._replacements:
            data = data.replace(secret, replacement)
        return data

    def _safe_length(self, data: bytes) -> int:
        """The last place that no secret, whole or perhaps begun, lies across."""
        cut = len(data)
        while len(data) - cut < _MOST_HELD:
            starts = [_start_across(data, cut, secret) for secret, _ in self._replacements]
            if (start := min(starts, default=cut)) == cut:
                break
            cut = start
        return cut


def _start_across(data: bytes, cut: int, secret: bytes) -> int:
    start = data.find(secret[:1], max(0, cut - len(secret) + 1), cut)
    while start >= 0 and not secret.startswith(data[start : start + len(secret)]):
        start = data.find(secret[:1], start + 1, cut)
    return cut if start < 0 else start


class Tail:
    """A file that drops its older half whenever it outgrows the limit."""

    def __init__(self, path: str, limit: int) -> None:
        self._path = path
        self._limit = limit

    def write(self, data: bytes) -> None:
        if data and _append(self._path, data) > self._limit:
            try:
                self._shorten()
            except OSError:
                return

    def _shorten(self) -> None:
        with open(self._path, "rb") as old, open(self._path + ".new", "wb") as new:
            old.seek(-(self._limit // 2), os.SEEK_END)
            new.write(b"[earlier output dropped]\n")
            while block := old.read(1 << 16):
                new.write(block)
        os.replace(self._path + ".new", self._path)


class RotatingFile:
    """A stream as files of one size, PATH.0, PATH.1 and on. The first and the last two are kept.

    No file is ever rewritten, so another process can follow the stream by its position.
    """

    def __init__(self, path: str, size: int) -> None:
        self._path = path
        self._size = size
        self._written = 0

    def write(self, data: bytes) -> None:
        while data:
            number, used = divmod(self._written, self._size)
            if not used and number > 2 and os.path.exists(old := f"{self._path}.{number - 2}"):
                os.unlink(old)
            part, data = data[: self._size - used], data[self._size - used :]
            _append(f"{self._path}.{number}", part)
            self._written += len(part)


def _append(path: str, data: bytes) -> int:
    try:
        with open(path, "ab") as file:
            file.write(data)
            return file.tell()
    except OSError:
        return 0
