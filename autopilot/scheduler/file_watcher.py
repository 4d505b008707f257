"""Notices, cheaply, that something which a round looked at has changed since."""

import os
import time
from pathlib import Path

from autopilot.storage.locks import is_held

_GRAIN = 1.0  # seconds. Two changes this close together may leave the same time on a file


class FileWatcher:
    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._locks: list[Path] = []
        self._unsure = False

    def watch(self, path: Path) -> None:
        """Call it before reading the file or listing the folder, so that no change slips by."""
        changed_at = self._times[str(path)] = modified(path)
        self._unsure |= abs(time.time() - changed_at) < _GRAIN

    def locked(self, path: Path) -> bool:
        """If it is, its release will count as a change: a killed process writes no file."""
        if held := is_held(path):
            self._locks.append(path)
        return held

    def expect_change(self) -> None:
        self._unsure = True

    def changed(self) -> bool:
        return (
            self._unsure
            or any(modified(path) != seen for path, seen in self._times.items())
            or not all(map(is_held, self._locks))
        )


def modified(path: str | Path) -> float:
    """0 for what is not there."""
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0
