"""Errors in what the user gave us."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """`message` gives the cause, then the fix."""

    message: str
    file: str | None = None
    line: int | None = None
    level: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return ": ".join(part for part in (place, self.level, self.message) if part)


class BadInput(Exception):
    """Every error that was found, at once. The command exits 2 having written nothing."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [Problem(p) if isinstance(p, str) else p for p in problems]
        super().__init__("\n".join(map(str, self.problems)))


class InfrastructureError(Exception):
    """A failure of the machine, like a full disk. The command exits 3, and can be run again."""


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Adds those of any BadInput, so that the next check still runs."""
    try:
        yield
    except BadInput as error:
        problems += error.problems


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.level == "error"]
