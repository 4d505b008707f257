"""A workflow's `${{ }}` expressions, as far as they can be worked out away from CI."""

import operator
import re
from collections.abc import Callable
from typing import Any

from autopilot.config.toolchain.files import as_text
from autopilot.config.toolchain.model import SECRET, UNKNOWN

Context = dict[str, Any]  # by dotted name, like `matrix.os`. Values are text, "true" and "false"

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.S)
_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w.*-]+|&&|\|\||[=!<>]=|\S")
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge}
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "always": lambda: True,
    "success": lambda: True,
    "failure": lambda: False,
    "cancelled": lambda: False,
    "contains": lambda whole, part: part.lower() in whole.lower(),
    "startswith": lambda whole, part: whole.lower().startswith(part.lower()),
    "endswith": lambda whole, part: whole.lower().endswith(part.lower()),
    "fromjson": lambda text: text,  # enough for `contains` to search a list
    "format": lambda text, *values: re.sub(r"\{(\d)\}", lambda n: values[int(n[1])], text),
}


def expand(value: object, context: Context) -> str:
    return _EXPRESSION.sub(lambda found: _evaluate(found[1], context), as_text(value))


def holds(condition: object, context: Context) -> bool:
    """Whether an `if` lets its step run. One that only CI can decide does."""
    text = as_text(condition).strip() or "true"
    return _is_true(expand(text if "${{" in text else "${{" + text + "}}", context))


def is_known(value: str) -> bool:
    return UNKNOWN not in value and SECRET not in value


def _is_true(value: str) -> bool:
    return value.strip().lower() not in ("", "false", "0") and SECRET not in value


def _evaluate(expression: str, context: Context) -> str:
    parser = _Parser(_TOKEN.findall(expression)[::-1], context)
    try:
        value = parser.either()
    except (IndexError, TypeError, RecursionError):
        return UNKNOWN
    return UNKNOWN if parser.tokens else value


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class _Parser:
    """Recursive descent, with a method for each level of precedence."""

    def __init__(self, reversed_tokens: list[str], context: Context) -> None:
        self.tokens = reversed_tokens
        self.context = context

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def either(self) -> str:
        value = self.both()
        while self.take("||"):
            other = self.both()
            value = value if _is_true(value) else other
        return value

    def both(self) -> str:
        value = self.comparison()
        while self.take("&&"):
            other = self.comparison()
            if _is_true(value) and (is_known(value) or not _is_true(other)):
                value = other
        return value

    def comparison(self) -> str:
        left = self.operand()
        if not (sign := self.take(*_COMPARISONS)):
            return left
        right = self.operand()
        if not is_known(left + right):
            return UNKNOWN
        try:
            return _text(_COMPARISONS[sign](float(left), float(right)))
        except ValueError:
            a, b = ("" if side == "false" else side.lower() for side in (left, right))
            return _text(_COMPARISONS[sign](a, b))

    def operand(self) -> str:
        token = self.tokens.pop()
        if token == "!":
            value = self.operand()
            return _text(not _is_true(value)) if is_known(value) else UNKNOWN
        if token == "(":
            value = self.either()
            self.take(")")
            return value
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if not self.take("("):
            return self.variable(token)
        arguments = []
        while not self.take(")"):
            arguments.append(self.either())
            self.take(",")
        function = _FUNCTIONS.get(token.lower())
        return _text(function(*arguments)) if function and is_known("".join(arguments)) else UNKNOWN

    def variable(self, name: str) -> str:
        if name in ("true", "false") or re.fullmatch(r"[\d.-]+", name):
            return name
        if name.startswith("secrets.") or name == "github.token":
            return SECRET
        if name in self.context:
            return as_text(self.context[name])
        if name == "null" or ".labels." in name:
            return ""
        # A context lists `matrix.*` when it has all of the matrix, so that the rest is empty.
        return "" if f"{name.partition('.')[0]}.*" in self.context else UNKNOWN
