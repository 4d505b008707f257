"""Writes that a crash cannot tear."""

import os
import threading
from contextlib import suppress
from pathlib import Path

_TRIES = 3


def write_atomically(path: Path, text: str | bytes, *, durable: bool = True) -> None:
    """Readers see the old text or the new. `durable` also holds that across a power cut."""
    for _ in range(_TRIES - 1):
        with suppress(FileNotFoundError):  # a person's `git stash -u` or `git clean` came between
            return _write(path, text, durable)
    return _write(path, text, durable)


def _write(path: Path, text: str | bytes, durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(text.encode(errors="replace") if isinstance(text, str) else text)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
