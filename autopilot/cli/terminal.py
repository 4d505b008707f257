"""What every command shares: exit statuses and plain output."""

import json
import sys
from enum import IntEnum
from typing import TextIO

from autopilot.core.text import printable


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


def say(*lines: object) -> None:
    _write(sys.stdout, lines)


def say_stderr(*lines: object) -> None:
    _write(sys.stderr, lines)


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _write(stream: TextIO, lines: tuple[object, ...]) -> None:
    text = "".join(printable(str(line)) + "\n" for line in lines)
    stream.write(text.encode(stream.encoding, "replace").decode(stream.encoding))
    stream.flush()
