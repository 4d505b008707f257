"""Rewords pydantic's validation errors for the person who edits the file."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from autopilot.core.text import one_line

Keys = tuple[str | int, ...]  # the way to a value, like ("prs", 0, "title")

_LIST, _MAPPING = "a list, like [a, b]", "a block of `key: value` lines"
_WANTED = {
    "string": "text",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "tuple": _LIST,
    "list": _LIST,
    "dict": _MAPPING,
    "model": _MAPPING,
}


def quoted(value: object) -> str:
    return f"`{one_line(str(value), 120)}`"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a name that is not among `choices`."""
    names = {choice.lower(): choice for choice in choices if choice != word}
    if close := difflib.get_close_matches(word[:100].lower(), names, n=1):
        return f"did you mean {quoted(names[close[0]])}?"
    shown = [one_line(name, 40) for name in names.values()]
    if not shown:
        return "remove it"
    return f"choose from {', '.join(shown[:25])}{', …' if len(shown) > 25 else ''}"


def label(keys: Keys) -> str:
    dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return quoted(dotted.removeprefix(".")) if keys else "the file"


def locate(detail: ErrorDetails, data: Any) -> Keys:
    """The keys to the invalid value, without the names of union members that pydantic adds."""
    keys: list[str | int] = []
    for key in detail["loc"]:
        in_list = isinstance(data, list) and isinstance(key, int) and key < len(data)
        if in_list or (isinstance(data, dict) and key in data):
            keys.append(key)
            data = data[key]
    return (*keys, detail["loc"][-1]) if detail["type"] == "missing" else tuple(keys)


def explain(
    error: ValidationError, model: type[BaseModel], data: Any, under: Keys = ()
) -> dict[Keys, str]:
    """One message for each invalid value. `under` is where `data` sits in its file."""
    grouped: dict[Keys, list[ErrorDetails]] = {}
    for detail in error.errors(include_url=False):
        grouped.setdefault(locate(detail, data), []).append(detail)
    # When one member of a union got further, the others' errors are noise.
    parents = {keys[:n] for keys in grouped for n in range(len(keys))}
    return {
        (*under, *keys): _message((*under, *keys), details, _keys_of(model, keys[:-1]))
        for keys, details in grouped.items()
        if keys not in parents
    }


def _message(keys: Keys, details: list[ErrorDetails], known: list[str]) -> str:
    detail = next((f for f in details if f["type"] == "value_error"), details[0])
    kind, value, name = detail["type"], detail["input"], label(keys)
    where = f" in {label(keys[:-1])}" if keys[:-1] else ""
    if kind == "missing":
        return f"{quoted(keys[-1])} is missing{where}; add it"
    if kind == "extra_forbidden" or (kind == "literal_error" and detail["loc"][-1] == "[key]"):
        return f"unknown key {quoted(keys[-1])}{where}; " + suggest(
            str(keys[-1]), _literals(detail) or known
        )
    if kind == "value_error":
        cause = one_line(detail["msg"].removeprefix("Value error, "), 400)
        return f"{name}: {cause}" if keys else cause
    if keys == ("version",) and kind == "less_than_equal":
        return f"version {value} is newer than this autopilot reads; upgrade autopilot"
    if kind == "too_long":
        return f"{name} has more than {detail['ctx']['max_length']} entries; remove some"
    if kind in ("too_short", "string_too_short") and not value:
        return f"{name} is empty; fill it in"
    if kind == "literal_error" and len(details) == 1 and isinstance(value, str):
        return f"{name} cannot be {quoted(value)}; {suggest(value, _literals(detail))}"
    wanted = " or ".join(dict.fromkeys(map(_wanted, details)))
    hint = "; if it is text, quote it" if kind == "string_type" and value is not None else ""
    return f"{name} must be {wanted}, not {_found(value)}{hint}"


def _literals(detail: ErrorDetails) -> list[str]:
    return re.findall(r"'([^']*)'", str(detail.get("ctx", {}).get("expected", "")))


def _wanted(detail: ErrorDetails) -> str:
    if "Sequence" in detail["msg"] and detail["type"] in ("sequence_str", "is_instance_of"):
        return _LIST
    plain = re.sub(r"^\w+ should (be )?", "", detail["msg"])
    if detail["type"].endswith(("_type", "_parsing", "_number", "_from_float")):
        return _WANTED.get(detail["type"].partition("_")[0], plain)
    return plain


def _found(value: object) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "`key: value`"
    if "://" in str(value):  # a notification URL is a secret
        return "a URL"
    return "empty" if value in (None, "") else quoted(value)


def _keys_of(annotation: Any, keys: Keys) -> list[str]:
    """The keys that a mapping may have, `keys` deep into a value of this type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not keys:
            return list(fields)
        field = fields.get(str(keys[0]))
        return _keys_of(field.annotation, keys[1:]) if field else []
    if origin is Annotated:
        return _keys_of(arguments[0], keys)
    rest = keys[1:] if origin in (dict, list, tuple) else keys
    return [key for argument in arguments for key in _keys_of(argument, rest)]
