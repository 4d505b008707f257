"""Reads a job's log and output files, and masks the secrets in text that comes from them."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from autopilot.core.secrets import MASK, Secrets
from autopilot.core.text import one_line, tail
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS

# stdout is stored in numbered parts of this size: see RotatingFile.
COMMAND_PART_BYTES = MAX_ANSWER_BYTES // 2
AGENT_PART_BYTES = 8_000_000


def last_bytes(path: Path, limit: int) -> tuple[bytes, int]:
    """The end of a file, and the file's size."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        start = file.seek(max(0, size - limit))
        return file.read(size - start), size
    return b"", 0


def end_of(path: Path, limit: int = MAX_OUTPUT_CHARS) -> str:
    return tail(last_bytes(path, 4 * limit + 4)[0].decode(errors="replace"), limit)


def last_line(path: Path) -> str:
    return one_line("".join(end_of(path, 1000).strip().splitlines()[-1:]))


def command_stdout(stdout: Path) -> str:
    data = b"".join(_part(stdout, number).read_bytes() for number in _part_numbers(stdout))
    if len(data) > MAX_ANSWER_BYTES:
        cut = "\n[…]\n".encode()
        data = data[: COMMAND_PART_BYTES - len(cut)] + cut + data[-COMMAND_PART_BYTES:]
    return data.decode(errors="replace")


class LineFollower:
    """Follows an agent's stdout from its first line, skipping what is no longer kept."""

    def __init__(self, stdout: Path) -> None:
        self._stdout = stdout
        self._number = self._offset = 0
        self._rest: bytes | None = b""  # None: in a line whose start is lost

    def new(self, *, ended: bool = False) -> Iterator[str]:
        for number in _part_numbers(self._stdout):
            if number > self._number:
                if (number, self._offset) != (self._number + 1, AGENT_PART_BYTES):
                    self._rest = None
                self._number, self._offset = number, 0
            if number == self._number:
                yield from self._split(self._read())
        if ended and self._rest:
            yield from self._split(b"\n")

    def _read(self) -> bytes:
        with suppress(FileNotFoundError), _part(self._stdout, self._number).open("rb") as file:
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
        self._rest = rest if len(rest) <= AGENT_PART_BYTES else None
        return [line.decode(errors="replace") for line in lines]


def _part(stdout: Path, number: int) -> Path:
    return stdout.with_name(f"{stdout.name}.{number}")


def _part_numbers(stdout: Path) -> list[int]:
    names = (name.rpartition(".") for name in os.listdir(stdout.parent))
    return sorted(int(number) for stem, _, number in names if stem == stdout.name)


class Masking:
    """A command's stdout must reach the verifier as printed. On disk each secret in it is
    replaced by a stand-in, which only somebody who knows the secret can turn back.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._stand_ins = {
            value: f"{MASK}[{hashlib.sha256(os.fsencode(value)).hexdigest()[:6]}]"
            for value in sorted(secrets.values, key=len, reverse=True)
        }
        # Agents print JSON, in which a secret may be escaped.
        forms = {form for value in secrets.values for form in (value, json.dumps(value)[1:-1])}
        self.masks = {os.fsencode(form): MASK.encode() for form in forms}
        self.stand_ins = {os.fsencode(v): s.encode() for v, s in self._stand_ins.items()}

    def reveal(self, text: str) -> str:
        for value, stand_in in self._stand_ins.items():
            text = text.replace(stand_in, value)
        return text

    def mask(self, data: Any) -> Any:
        """Text, or JSON data with text in it. What cannot be stored as UTF-8 is replaced too."""
        if isinstance(data, str):
            return self._secrets.mask(data).encode(errors="replace").decode()
        if isinstance(data, dict):
            return {self.mask(key): self.mask(value) for key, value in data.items()}
        return [self.mask(item) for item in data] if isinstance(data, list | tuple) else data
