"""Follows a file of JSON lines in which a CLI records its conversation."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from autopilot.agents.json_extract import Json, json_object, text_at


class SessionFile:
    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def new(self, *words: bytes) -> Iterator[Json]:
        """The whole lines since the last call that hold one of the words. Others may be huge."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                if any(word in line for word in words) and (entry := json_object(line)):
                    yield entry


def is_since(entry: Json, epoch: float) -> bool:
    with suppress(ValueError):
        return datetime.fromisoformat(text_at(entry, "timestamp")).timestamp() >= epoch
    return False
