"""A job's log crosses in excerpts: its last bytes in each heartbeat, and more with the result."""

import os
from contextlib import suppress
from pathlib import Path

from autopilot.jobs.log_files import Tail
from autopilot.jobs.supervisor_client import LOG_BYTES
from autopilot.temporal.messages import Heartbeat

BEAT_BYTES = 4_000
DELIVERY_BYTES = 250_000


def excerpt(log: Path, limit: int) -> tuple[str, int]:
    """The end of the log, and its size. A cut may split a character, so no byte is dropped."""
    with suppress(FileNotFoundError), log.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        start = file.seek(max(0, size - limit))
        return file.read(size - start).decode(errors="surrogateescape"), size
    return "", 0


class LogCopy:
    """On the run's machine. It grows as the original does, so that it can be followed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._attempt: int | None = None
        self._size = 0  # of the original, when last seen

    def extend(self, beat: Heartbeat) -> None:
        if beat.attempt != self._attempt or beat.log_size < self._size:
            self._attempt, self._size = beat.attempt, 0
            self._path.write_bytes(b"")
        data, grown = beat.log.encode(errors="surrogateescape"), beat.log_size - self._size
        new = "\n[…]\n".encode() + data if grown > len(data) else data[len(data) - grown :]
        if new:
            Tail(str(self._path), LOG_BYTES).write(new)
        self._size = beat.log_size

    def replace(self, text: str) -> None:
        self._path.write_bytes(text.encode(errors="surrogateescape"))
