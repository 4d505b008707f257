"""Strict YAML: every scalar stays text, every value has a line, every error is reported.

    document = read_yaml(path, "plan.yaml")   # raises BadInput if it cannot be parsed at all
    plan = document.validate(PlanFile)        # None if it does not fit
    document.error("no such PR; ...", "prs", 0, "depends_on")
    warnings = document.finish()              # raises BadInput if there was any error

The model turns text into numbers and booleans, so `no` and `1.10` survive in a text field.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from autopilot.config.text_files import MIB, read_text, too_large, unix_lines
from autopilot.config.validation_errors import Keys, explain, locate, quoted
from autopilot.core.problems import BadInput, Problem, errors

MAX_BYTES = 2 * MIB
MAX_VALUES = 100_000  # with aliases written out
MAX_DEPTH = 40

M = TypeVar("M", bound=BaseModel)

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_SPACES = "use plain spaces, not no-break or wide ones"
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S | re.M)


@dataclass
class Document:
    """A parsed file, and what has been found wrong with it so far."""

    file: str
    data: Any = None  # dicts, lists, strings and None
    problems: list[Problem] = field(default_factory=list)
    lines: dict[Keys, int] = field(default_factory=dict)
    _invalid: set[Keys] = field(default_factory=set)

    def line(self, *keys: str | int) -> int | None:
        """The line of a key or list item, or else of the nearest thing that holds it."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys)

    def error(self, message: str, *keys: str | int) -> None:
        self.problems.append(Problem(message, self.file, self.line(*keys)))

    def warn(self, message: str, *keys: str | int) -> None:
        self.problems.append(Problem(message, self.file, self.line(*keys), "warning"))

    def fits(self, *keys: str | int) -> bool:
        """False if `validate` has already reported this value, or of what holds it."""
        return not any(keys[:n] in self._invalid for n in range(len(keys) + 1))

    def validate(self, model: type[M], *keys: str | int) -> M | None:
        """The document, or its part under `keys`, as a model. An empty value means the default."""
        data = _value_at(self.data, keys)
        while True:
            try:
                return model.model_validate(data)
            except ValidationError as error:
                if _drop_refused_nulls(error, data):
                    continue
                for place, message in explain(error, model, data, keys).items():
                    self.error(message, *place)
                    self._invalid.add(place)
                return None

    def finish(self) -> list[Problem]:
        """The warnings, in the file's order. Raises BadInput if there is any error."""
        problems = sorted(self.problems, key=lambda p: (p.file != self.file, p.line or 0))
        if errors(problems):
            raise BadInput(*problems)
        return problems


def read_yaml(path: Path, file: str | None = None, *, includes: bool = False) -> Document:
    file = file or str(path)
    return parse_yaml(read_text(path, file, MAX_BYTES), file, includes=includes)


def parse_yaml(text: str, file: str, *, includes: bool = False, first_line: int = 1) -> Document:
    """With `includes`, the tag in `!include PATH` is kept as that text, for the caller."""
    if len(text) > MAX_BYTES:
        raise BadInput(too_large(file, MAX_BYTES))
    builder = _Builder("\n" * (first_line - 1) + unix_lines(text), Document(file), includes)
    return builder.build()


def split_front_matter(text: str) -> tuple[str | None, str]:
    """The YAML between Markdown's opening `---` lines (it starts on line 2), and the rest."""
    text = unix_lines(text)
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)


def salvage(model: type[M], data: Any, **defaults: Any) -> M:
    """The valid keys of `data`, so that further checks can run on a file that has errors."""
    given = data if isinstance(data, dict) else {}
    try:
        return model.model_validate(defaults | given)
    except ValidationError as error:
        invalid = {detail["loc"][0] for detail in error.errors() if detail["loc"]}
        return model.model_validate(defaults | {k: v for k, v in given.items() if k not in invalid})


def _value_at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data[key]
    return data


def _drop_refused_nulls(error: ValidationError, data: Any) -> bool:
    places = {
        locate(detail, data)
        for detail in error.errors()
        if detail["input"] is None and detail["type"] != "extra_forbidden"
    }
    dropped = False
    for keys in places:
        with suppress(LookupError):  # gone already: an alias shares its anchor's mapping
            if keys and isinstance(keys[-1], str) and _value_at(data, keys) is None:
                del _value_at(data, keys[:-1])[keys[-1]]
                dropped = True
    return dropped


class _Builder:
    """Builds values from the parser's events, so that limits apply before anything is held."""

    def __init__(self, text: str, document: Document, includes: bool) -> None:
        self.text = text
        self.rows = re.split("[\n\x85\u2028\u2029]", text)  # as YAML counts lines
        self.document = document
        self.includes = includes
        self.events: Iterator[Any] = yaml.parse(text, _LOADER)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def build(self) -> Document:
        if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(self.text):
            row = self.text.count("\n", 0, unprintable.start())
            raise self.fatal(f"the character {unprintable[0]!r} is not allowed; remove it", row)
        try:
            for event in self.events:
                if isinstance(event, yaml.DocumentStartEvent):
                    self.read_document(next(self.events))
        except yaml.MarkedYAMLError as error:
            raise self.syntax_error(error) from None
        if self.document.data is None:
            self.document.data = {}
        return self.document

    def read_document(self, event: Any) -> None:
        value = self.value(event, ())
        if value is None:
            return
        if self.document.data is not None:
            raise self.fatal("a second document starts here; remove the `---`", _row(event))
        self.document.data = value
        self.document.lines[()] = _row(event) + 1

    def value(self, event: Any, keys: Keys) -> Any:
        before = self.size
        if len(keys) > MAX_DEPTH:
            raise self.fatal(f"nested more than {MAX_DEPTH} deep; flatten it", _row(event))
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        self.count(1, event)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, keys)
        else:
            self.refuse_tag(event)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self.sequence(keys) if is_list else self.mapping(keys)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            message = f"no anchor {quoted('&' + event.anchor)} is complete before this `*`"
            raise self.fatal(f"{message}; if it is text, quote it", _row(event))
        value, size = self.anchors[event.anchor]
        self.count(size, event)
        return value

    def scalar(self, event: Any, keys: Keys) -> str | None:
        if event.tag == "!include" and self.includes:
            return f"!include {event.value}"
        self.refuse_tag(event)
        if event.style or event.tag:
            return str(event.value)
        row, column = event.end_mark.line, event.end_mark.column
        after = self.rows[row][column : column + 3] if row < len(self.rows) else ""
        # `fix #12` was hardly meant as a comment, and nor was `the # of rows` in a title.
        if re.match(r" #[^\s#]", after) or (after == " # " and keys[-1:] == ("title",)):
            self.warn(f"` #` starts a comment, leaving {quoted(event.value)}; quote it", row)
        if "\xa0" in event.value:
            self.warn("this holds a no-break space; retype it, or quote it if it is meant", row)
        return None if event.value in _NULLS else str(event.value)

    def sequence(self, keys: Keys) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            self.document.lines[(*keys, len(items))] = _row(event) + 1
            items.append(self.value(event, (*keys, len(items))))
        return items

    def mapping(self, keys: Keys) -> dict[str, Any]:
        own: dict[str, Any] = {}
        rows: dict[str, int] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                message = "a key must be plain text; if a value starts with `{` or `[`, quote it"
                raise self.fatal(message, _row(event))
            key = event.value
            if key.startswith(("\xa0", "\u3000")) and not event.style:  # pasted from a web page
                raise self.fatal(f"the indent is not what it seems; {_PLAIN_SPACES}", _row(event))
            if key in own:
                first = rows[key] + 1
                self.error(f"duplicate key {quoted(key)}, first on line {first}; keep one", event)
            rows[key] = _row(event)
            self.document.lines[(*keys, key)] = _row(event) + 1
            own[key] = self.value(next(self.events), (*keys, key))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self.fatal("`<<` merges mappings only; write `<<: *name`", rows["<<"])
            own |= {key: value for key, value in other.items() if key not in own}
        return own

    def refuse_tag(self, event: Any) -> None:
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            tag = quoted(event.tag.replace("tag:yaml.org,2002:", "!!"))
            self.error(f"the tag {tag} is not supported; if it is text, quote it", event)

    def count(self, values: int, event: Any) -> None:
        self.size += values
        if self.size > MAX_VALUES:
            message = f"more than {MAX_VALUES:,} values, counting aliases; split the file"
            raise self.fatal(message, _row(event))

    def syntax_error(self, error: yaml.MarkedYAMLError) -> BadInput:
        context, cause = error.context or "", error.problem or "a syntax error"
        # An unclosed quote or bracket is noticed far from where it opened.
        opened = any(word in context for word in ("quoted", "flow", "simple key"))
        mark = error.context_mark if opened else error.problem_mark
        row = min(mark.line if mark else 0, len(self.rows) - 1)
        if re.match(r" *\t", self.rows[row]):
            fix = "indent with spaces, not tabs"
        elif re.search("[\xa0\u3000]", "".join(self.rows[max(row - 1, 0) : row + 1])):
            fix = _PLAIN_SPACES
        elif self.rows[row].startswith("```"):
            fix = "remove the Markdown fence around it"
        elif "nesting" in cause:
            fix = "it is nested too deeply, so flatten it"
        elif "escape" in cause or "hexdecimal" in cause:
            fix = "use single quotes around text that holds a backslash"
        elif "simple key" in context:
            fix = "write `key: value`, with a space after the colon"
        elif opened:
            fix = "close the quote or bracket; if the value is text, quote it"
        else:
            fix = "if the value holds `: ` or starts with a symbol, quote it; else check the indent"
        return self.fatal(f"not valid YAML ({cause}); {fix}", row)

    def error(self, message: str, event: Any) -> None:
        self.document.problems.append(Problem(message, self.document.file, _row(event) + 1))

    def warn(self, message: str, row: int) -> None:
        self.document.problems.append(Problem(message, self.document.file, row + 1, "warning"))

    def fatal(self, message: str, row: int) -> BadInput:
        return BadInput(*self.document.problems, Problem(message, self.document.file, row + 1))


def _row(event: Any) -> int:
    return int(event.start_mark.line)
