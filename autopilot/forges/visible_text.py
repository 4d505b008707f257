"""What a reader of the forge's page sees of some Markdown, as Markdown again.

It is rebuilt from the parsed document, so whatever the parser does not hand on is gone as well:
link definitions and titles, the words after a code block's language, a table's surplus cells.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from autopilot.core.text import fenced

QUOTATION_LEFT_OUT = "> (quotation left out)"

_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+"""
_NOT_SHOWN = (
    "audio|canvas|datalist|frameset|iframe|math|noembed|noframes|noscript|nostyle|object|rp|script"
    "|select|style|svg|template|textarea|title|video"
)
# As in a browser, what is not closed runs to the end.
_MARKUP = re.compile(
    rf"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)"
    rf"|<(?P<name>[a-z][^\s/>]*+)(?P<attributes>{_ATTRIBUTES})>?|</{_ATTRIBUTES}>?|<![^>]*+>?",
    re.IGNORECASE | re.DOTALL,
)
_HIDING = re.compile(r"\bhidden\b|\bstyle\s*=", re.IGNORECASE)
_EMPTY = {"br", "hr", "img", "input", "source"}
_FOOTNOTE = re.compile(r"^\[\^[^\]]+\]:", re.MULTILINE)  # shown only if something refers to it
# A picture or a formula is drawn from its source, and need not show all of that.
_DRAWN = {"geojson", "math", "mermaid", "stl", "topojson"}
_FORMULA = re.compile(r"\$\$[^$]++\$\$|\$(?=[^\s$])(?=[^$]*?(?:\\[a-z]{3}|%))[^$]++(?<=\S)\$(?!\w)")
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0000-\U000e0fff]"
)


def visible_text(
    markdown: str, *, by_writer: bool = False, may_quote: Callable[[str], bool] = lambda _: True
) -> str:
    """Where forges differ in what they show, a writer's text is kept and another's is not."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    source = re.sub(r"\r\n?", "\n", markdown)
    page = _Page(source.split("\n"), by_writer, may_quote)
    try:
        marked_up = "\n\n".join(page.blocks(Node(parser.parse(source)).children))
    except RecursionError:
        return "(text left out, since it is nested too deeply to read)"
    text = visible_characters(html.unescape("".join(_outside_tags(marked_up, by_writer))))
    return re.sub(r"\n{4,}", "\n\n", text).strip()


def visible_characters(text: str) -> str:
    invisible = ("Cc", "Cf", "Co", "Cs")
    kept = (c for c in text if c in "\n\t" or unicodedata.category(c) not in invisible)
    return _BLANKS.sub("", "".join(kept))


@dataclass(frozen=True)
class _Page:
    """Escapes the text and leaves the HTML, since a tag in one block can hide those after it."""

    lines: list[str]
    by_writer: bool
    may_quote: Callable[[str], bool]

    def blocks(self, nodes: Sequence[Node]) -> Iterator[str]:
        in_footnote = False
        for node in nodes:
            if in_footnote and node.type == "code_block":  # its further paragraphs
                continue
            text = self._block(node)
            note = None if self.by_writer or node.type != "paragraph" else _FOOTNOTE.search(text)
            in_footnote = note is not None
            if text := text[: note.start()] if note else text:
                yield text

    def _block(self, node: Node) -> str:
        match node.type:
            case "fence" if not self.by_writer and _DRAWN & set(node.info.lower().split()[:1]):
                return "(drawing left out)"
            case "fence" | "code_block":
                language = re.match(r"\s*([\w+#-]{1,12})(\s|$)|", node.info)
                name = (language and language[1]) or ""
                return html.escape(fenced(node.content).replace("\n", f"{name}\n", 1))
            case "html_block":
                return node.content.rstrip("\n")
            case "heading":
                return f"{'#' * int(node.tag[1])} {self._words(node)}"
            case "hr":
                return "***"
            case "bullet_list" | "ordered_list":
                return "\n".join(map(self._item, node.children))
            case "blockquote":
                return self._quotation(node)
            case "table":
                found = (row for part in node.children for row in part.children)
                rows = [[*map(self._words, row.children)] for row in found]
                rows.insert(1, ["---"] * len(rows[0]))
                return "\n".join(f"| {' | '.join(row)} |" for row in rows)
            case _:
                return self._words(node)

    def _words(self, node: Node) -> str:
        text = _inline(node)
        return text if self.by_writer else _FORMULA.sub("(formula left out)", text)

    def _item(self, node: Node) -> str:
        marker = f"{node.info}{node.markup} "
        return marker + "\n".join(self.blocks(node.children)).replace(
            "\n", "\n" + " " * len(marker)
        )

    def _quotation(self, node: Node) -> str:
        text = "\n\n".join(self.blocks(node.children))
        if self.may_quote(html.unescape(text)):
            return "\n".join(f"&gt; {line}" for line in text.split("\n"))
        # An answer that is typed right under a quotation is parsed as part of it.
        rest = self.lines[slice(*node.map or (0, 0))][1:]
        own = "\n".join(line for line in rest if not line.lstrip().startswith(">"))
        return html.escape(f"{QUOTATION_LEFT_OUT}\n\n{visible_text(own, by_writer=True)}".strip())


def _inline(node: Node) -> str:
    within = "".join(map(_inline, node.children))
    match node.type:
        case "text":
            return html.escape(node.content)
        case "html_inline":
            return node.content
        case "code_inline":
            gap = " " * (len(node.markup) > 1)
            return f"{node.markup}{gap}{html.escape(node.content)}{gap}{node.markup}"
        case "softbreak" | "hardbreak":
            return "\n"
        case "em" | "strong" | "s":
            return f"{node.markup}{within}{node.markup}"
        case "image":
            return "(image)"
        case "link" if node.markup != "autolink" and _has_words(node):
            return f"[{within}]({html.escape(str(node.attrs['href']))})"
        case _:
            return within


def _has_words(link: Node) -> bool:
    """A link that has none is easily missed, and so is its address."""
    parts = list(link.walk())
    words = "".join(part.content for part in parts if part.type in ("text", "code_inline"))
    tagged = any(part.type in ("html_inline", "image") for part in parts)
    return not tagged and any(map(str.isalnum, visible_characters(words)))


def _outside_tags(text: str, by_writer: bool) -> Iterator[str]:
    at, lowered = 0, re.sub("[A-Z]+", lambda found: found[0].lower(), text)
    while found := _MARKUP.search(text, at):
        yield text[at : found.start()]
        at, name = found.end(), (found["name"] or "").lower()
        if name in _EMPTY:
            yield "\n" if name == "br" else " "
        elif name and (re.fullmatch(_NOT_SHOWN, name) or _HIDING.search(found["attributes"])):
            # To the last closing tag, since one of the same name may be nested in it.
            end = lowered.rfind(f"</{name}", at)
            at = end if end >= 0 else at if by_writer else len(text)
    yield text[at:]
