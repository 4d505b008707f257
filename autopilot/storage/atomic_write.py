"""Writes that a crash cannot tear."""

import os
import threading
from pathlib import Path


def write_atomically(path: Path, text: str | bytes, *, durable: bool = True) -> None:
    """Readers see the old text or the new. `durable` also holds that across a power cut."""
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
