"""Finds the JSON in what an agent printed, and reads values from it whatever its shape."""

import json
import re
from typing import Any

Json = dict[str, Any]

_FENCE = re.compile(r"^[ \t]*(?:```+|~~~+)[ \t]*\w*[ \t\r]*$", re.MULTILINE)


def json_object(text: str | bytes) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def closing_object(text: str) -> Json | None:
    """The JSON object that `text` ends with, on lines of its own, fenced or not.

    One that prose follows is a quotation ("the format is ..., but I could not review this"), and
    taking it for the answer could pass what nobody looked at.
    """
    text = text.strip()
    fences = list(_FENCE.finditer(text))
    if len(fences) >= 2 and fences[-1].end() == len(text):
        return json_object(text[fences[-2].end() : fences[-1].start()])
    # Only the last opening: an earlier one cannot be an object that runs to the end, unless it
    # is the whole text.
    whole = json_object(text)
    return whole if whole is not None else json_object(text[text.rfind("\n{") + 1 :])


def amount(value: object) -> float | None:
    """A cost, a count or a time; None for anything that cannot be one."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < 1e15 else None


def dig(value: Any, *keys: str) -> Any:
    """None if the path is not there: events change shape between releases."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def total(counts: Any, *keys: str) -> int:
    return sum(int(amount(dig(counts, key)) or 0) for key in keys)
