"""Reads a user's file as text, within a size limit."""

import json
import re
import stat
from pathlib import Path
from typing import TextIO

from autopilot.core.problems import BadInput, Problem

KIB = 1024
MIB = 1024 * KIB
MAX_MARKDOWN_BYTES = 512 * KIB


def read_bytes(path: Path, file: str, limit: int) -> bytes:
    """`file` is what messages call it."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
            raise BadInput(Problem("this is not a regular file; name a file", file))
        if status.st_size > limit:
            raise BadInput(too_large(file, limit))
        return path.read_bytes()
    except FileNotFoundError:
        raise BadInput(Problem("there is no such file; check the path", file)) from None
    except OSError as error:
        message = f"cannot read it: {error.strerror}; check the path and its permissions"
        raise BadInput(Problem(message, file)) from None


def too_large(file: str, limit: int) -> Problem:
    size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
    return Problem(f"the file is larger than the limit of {size}; shorten or split it", file)


def decode(data: bytes, file: str) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark. Line endings stay as they are."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(Problem("this is not UTF-8 text; save it as UTF-8", file, line)) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(Problem("this holds a NUL byte; save it as UTF-8 text", file, line))
    return text


def unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def read_text(path: Path, file: str | None = None, limit: int = MAX_MARKDOWN_BYTES) -> str:
    file = file or str(path)
    return unix_lines(decode(read_bytes(path, file, limit), file))


def open_leniently(path: Path) -> TextIO:
    """For another tool's file, like AGENTS.md or .env, which is not ours to refuse."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")
