"""Keeps a result small enough for a model's context, however large the plan or the log."""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Annotated, TypeVar

from pydantic import AfterValidator
from pydantic_core import to_json

from autopilot.core.text import one_line, printable

T = TypeVar("T")

Line = Annotated[str, AfterValidator(partial(one_line, limit=800))]


class SizeBudget:
    """The characters of JSON that each list of one result may still take, by the list's name."""

    def __init__(self, **characters: int) -> None:
        self._left = characters
        self.omitted = 0

    def take(self, name: str, items: Iterable[T], most: float = inf) -> list[T]:
        """The leading items that fit, in `most` characters. The rest are counted in `omitted`."""
        offered, taken = list(items), []
        for item in offered:
            size = len(to_json(item).decode())
            if size > min(self._left[name], most):
                break
            self._left[name] -= size
            most -= size
            taken.append(item)
        self.omitted += len(offered) - len(taken)
        return taken


def head(text: str, limit: int) -> str:
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def first_lines(lines: Iterable[object], limit: int) -> list[str]:
    shown = [one_line(str(line), 800) for line in lines]
    return shown if len(shown) <= limit else [*shown[:limit], f"… and {len(shown) - limit} more"]
