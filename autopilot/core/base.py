"""The base classes and small types that every model shares."""

import re
from typing import Annotated, Literal, NewType

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

Sha = NewType("Sha", str)
Role = Literal["plan", "vet", "implement", "repair", "task", "review", "judge", "advisor"]
Size = Literal["S", "M", "L"]
MergeMethod = Literal["squash", "merge", "rebase"]

EDITING_ROLES: frozenset[Role] = frozenset({"implement", "repair", "task"})


class Strict(BaseModel):
    """A value. An unknown key is a typo, and an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Stored(BaseModel):
    """Something kept on disk. Keys that another tool or release added survive a rewrite.

    A field's alias is the key under which it is stored.
    """

    model_config = ConfigDict(
        extra="allow", defer_build=True, validate_by_name=True, serialize_by_alias=True
    )


_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def parse_duration(text: str) -> float:
    """Seconds, from `45`, `90s`, `30m` or `1h30m`."""
    text = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"({_AMOUNT})+", text):
        raise ValueError(f"{text!r} is not a duration; write seconds, or 90s, 30m, 2h")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))


def show_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _split_at_commas(value: object) -> object:
    if not isinstance(value, str) or "," not in value:
        return _listed(value)
    names, start, depth = [], 0, 0
    for n, letter in enumerate(value):
        depth += (letter in "{[") - (letter in "}]")
        if letter == "," and depth <= 0:  # the commas of `{a,b}.py` belong to the pattern
            names.append(value[start:n])
            start = n + 1
    names.append(value[start:])
    return [name.strip() for name in names if name.strip()]


# What may be typed, for editors; the schema would otherwise be that of the value once it is read.
_AS_DURATION = WithJsonSchema({"type": ["number", "string"], "examples": ["90s", "30m", "2h"]})
AS_WORDS = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})

Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0), _AS_DURATION]
Deadline = Annotated[float, BeforeValidator(_seconds), Field(gt=0), _AS_DURATION]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed), AS_WORDS]  # a text, or a list
Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas), AS_WORDS]  # `a, b` is two
