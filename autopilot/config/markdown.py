"""Parses Markdown into blocks with line numbers, and splits a line into prose and code."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from markdown_it import MarkdownIt

from autopilot.config.yaml import parse_yaml, split_front_matter
from autopilot.core.problems import BadInput, Problem
from autopilot.core.text import printable

MAX_LINES = 10_000
MAX_NESTING = 60  # a list inside a list takes two

_TICK = re.compile(r"^\[[ xX✓✔~-]?\](\s+|$)")
_TITLE_KEY = re.compile(r"^title:[ \t]*(.*)(?:\n[ \t]+.*)*", re.M)
_ODD_BULLET = re.compile(r"^([ \t]*)[•◦▪‣●·–☐☑☒][ \t]+", re.M)
_ODD_SPACE = re.compile(r"[\xa0\u202f]|(?<=[-*+#.\]])\u3000")


@dataclass
class Block:
    kind: str  # heading, paragraph, code, list, list_item, table, tr, td, blockquote
    line: int
    end: int  # the last line
    text: str = ""  # as written: emphasis would eat `__init__.py` and `*.md`
    level: int = 0  # of a heading
    children: list["Block"] = field(default_factory=list)

    @property
    def flat(self) -> str:
        """On one line, without a leading tick box."""
        return _TICK.sub("", " ".join(line.strip() for line in self.text.split("\n")))

    @property
    def has_tick_box(self) -> bool:
        return self.kind == "list_item" and any(_TICK.match(c.text) for c in self.children[:1])

    @property
    def is_list(self) -> bool:
        """A table lists things too, one to a row."""
        return self.kind in ("list", "table")


_KINDS = {"bullet_list": "list", "ordered_list": "list", "fence": "code", "code_block": "code"}


@cache
def _block_parser() -> MarkdownIt:
    options = {"maxNesting": MAX_NESTING}
    return MarkdownIt("commonmark", options).enable("table").disable(["inline", "reference"])


@cache
def _span_parser() -> MarkdownIt:
    return MarkdownIt("zero").enable("backticks")


def tidy(text: str) -> str:
    """Without what a word processor or a terminal leaves in pasted text. Lines stay in place."""
    text = "\n".join(map(printable, text.replace("\u200b", "").split("\n")))
    return _ODD_BULLET.sub(r"\1- ", _ODD_SPACE.sub(" ", text))


def blocks(text: str, file: str) -> list[Block]:
    """The top-level blocks, without front matter and HTML comments."""
    if text.count("\n") > MAX_LINES:
        raise BadInput(Problem(f"more than {MAX_LINES:,} lines; shorten or split it", file))
    front, body = split_front_matter(text)
    has_keys = front is not None and re.match(r"\s*[\w-]+:", front)  # else it is a ruled line
    body = "\n" * (text.count("\n") - body.count("\n")) + body if has_keys else text
    stack = [Block("root", 0, 0)]
    for token in _block_parser().parse(body):
        kind = token.type.removesuffix("_open").removesuffix("_close")
        line, end = (token.map[0] + 1, token.map[1]) if token.map else (stack[-1].line,) * 2
        if token.level >= MAX_NESTING - 1:  # the parser would drop the rest in silence
            raise BadInput(Problem("lists or quotes are nested too deeply; flatten it", file, line))
        is_comment = kind == "html_block" and token.content.lstrip().startswith("<!--")
        if is_comment or kind in ("thead", "tbody", "hr"):
            continue
        if token.nesting < 0:
            stack.pop()
        elif kind == "inline":
            stack[-1].text = token.content
        else:
            level = int(token.tag[1]) if kind == "heading" else 0
            block = Block(_KINDS.get(kind, kind), line, end, token.content, level)
            stack[-1].children.append(block)
            if token.nesting > 0:
                stack.append(block)
    return stack[0].children


def title_of(found: list[Block]) -> str:
    """The first top-level heading, else a heading that opens the file."""
    first = next((block for block in found if block.level == 1), found[0] if found else None)
    return first.flat if first and first.kind == "heading" else ""


def front_matter_title(text: str) -> str:
    """Only that key is parsed, since other tools write front matter that is not valid YAML."""
    found = _TITLE_KEY.search(split_front_matter(text)[0] or "")
    if not found:
        return ""
    with suppress(BadInput):
        title = parse_yaml(found[0], "").data["title"]
        if isinstance(title, str | None):
            return " ".join((title or "").split())
    return found[1].strip()


def spans(text: str) -> list[tuple[str, bool]]:
    """(text, whether it is in backticks), piece by piece."""
    if "`" not in text:
        return [(text, False)]
    tokens = _span_parser().parseInline(text)[0].children or []
    return [(token.content, token.type == "code_inline") for token in tokens]
