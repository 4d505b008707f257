"""Keeps a result small enough for a model's context, however large the plan or the log."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel

from autopilot.core.text import one_line, printable

M = TypeVar("M", bound=BaseModel)

Line = Annotated[str, AfterValidator(partial(one_line, limit=800))]


class SizeBudget:
    """The characters of JSON that the lists of one result may still take."""

    def __init__(self, characters: int) -> None:
        self._left = characters
        self.omitted = 0

    def take(self, items: Iterable[M]) -> list[M]:
        """The leading items that fit. The rest are counted in `omitted`."""
        offered, taken = list(items), []
        for item in offered:
            size = len(item.model_dump_json())
            if size > self._left:
                break
            self._left -= size
            taken.append(item)
        self.omitted += len(offered) - len(taken)
        return taken


def head(text: str, limit: int) -> str:
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def first_lines(lines: Iterable[object], most: int) -> list[str]:
    shown = [one_line(str(line), 800) for line in lines]
    return shown if len(shown) <= most else [*shown[:most], f"… and {len(shown) - most} more"]
