"""What every command shares: exit statuses and plain output."""

import json
import sys
from enum import IntEnum
from pathlib import Path
from typing import TextIO

from autopilot.core.text import printable
from autopilot.runs.printed_commands import for_repository

_elsewhere: Path | None = None  # the folder that we work in, if the user does not stand in it


class ExitStatus(IntEnum):
    OK = 0
    BLOCKED = 1
    BAD_INPUT = 2
    NEEDS_PERSON = 3
    ALREADY_RUNNING = 4
    INTERRUPTED = 130


class Aborted(Exception):
    """Ends a command early. `main` prints the lines and exits with the status."""

    def __init__(self, status: ExitStatus, *lines: str) -> None:
        super().__init__(*lines)
        self.status = status


class Verbatim(str):
    """Text such as a diff, in which no command is meant for the reader."""


def point_commands_at(folder: Path | None) -> None:
    """From now on, the commands in all that is said carry `-C FOLDER`."""
    global _elsewhere
    _elsewhere = folder


def commands_point_elsewhere() -> bool:
    return _elsewhere is not None


def say(*lines: object) -> None:
    _write(sys.stdout, lines)


def say_stderr(*lines: object) -> None:
    _write(sys.stderr, lines)


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _write(stream: TextIO, lines: tuple[object, ...]) -> None:
    text = "".join(_as_shown(line) + "\n" for line in lines)
    stream.write(text.encode(stream.encoding, "replace").decode(stream.encoding))
    stream.flush()


def _as_shown(line: object) -> str:
    text = printable(str(line))
    if _elsewhere is None or isinstance(line, Verbatim):
        return text
    return for_repository(text, _elsewhere)
