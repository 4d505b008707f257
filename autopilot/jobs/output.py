"""Reads what a supervisor wrote."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autopilot.core.text import one_line, tail
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS

COMMAND_REEL_BYTES = MAX_ANSWER_BYTES // 2
AGENT_REEL_BYTES = 8_000_000


def end_of(path: Path, limit: int = MAX_OUTPUT_CHARS) -> str:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4 * limit - 4))
        return tail(file.read().decode(errors="replace"), limit)
    return ""


def last_line(path: Path) -> str:
    return one_line("".join(end_of(path, 1000).strip().splitlines()[-1:]))


def command_stdout(reels: Path) -> str:
    data = b"".join(_reel(reels, number).read_bytes() for number in _numbers(reels))
    if len(data) > MAX_ANSWER_BYTES:
        cut = "\n[…]\n".encode()
        data = data[: COMMAND_REEL_BYTES - len(cut)] + cut + data[-COMMAND_REEL_BYTES:]
    return data.decode(errors="replace")


class Lines:
    """Follows an agent's stdout from its first line, skipping what is no longer kept."""

    def __init__(self, reels: Path) -> None:
        self._reels = reels
        self._number = self._offset = 0
        self._rest: bytes | None = b""  # None: in a line whose start is lost

    def new(self, *, ended: bool = False) -> Iterator[str]:
        for number in _numbers(self._reels):
            if number > self._number:
                if (number, self._offset) != (self._number + 1, AGENT_REEL_BYTES):
                    self._rest = None
                self._number, self._offset = number, 0
            if number == self._number:
                yield from self._split(self._read())
        if ended and self._rest:
            yield from self._split(b"\n")

    def _read(self) -> bytes:
        with suppress(FileNotFoundError), _reel(self._reels, self._number).open("rb") as file:
            file.seek(self._offset)
            data = file.read()
            self._offset += len(data)
            return data
        return b""

    def _split(self, data: bytes) -> list[str]:
        if self._rest is None:
            _, found, data = data.partition(b"\n")
            if not found:
                return []
        *lines, rest = ((self._rest or b"") + data).split(b"\n")
        self._rest = rest if len(rest) <= AGENT_REEL_BYTES else None
        return [line.decode(errors="replace") for line in lines]


def _reel(reels: Path, number: int) -> Path:
    return reels.with_name(f"{reels.name}.{number}")


def _numbers(reels: Path) -> list[int]:
    names = (name.rpartition(".") for name in os.listdir(reels.parent))
    return sorted(int(number) for stem, _, number in names if stem == reels.name)
