"""What a comment says in its author's own words, and the `/autopilot` commands in it. Pure."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from autopilot.core.text import printable

VERBS = ("approve", "reject", "retry", "skip", "amend")

_COMMAND = re.compile(r"\s*/autopilot(?![\w/-])[\s:,.]*([\w-]*)[.,:!]*(.*)", re.IGNORECASE)
# A mail program puts these after the reply, and may not mark the old message as a quotation.
_END_OF_MAIL = re.compile(
    r"^(?:On .{5,200}(?:\n.{0,200})?wrote:$|.{0,200}<\S+@\S+>.{0,40}:\n+>"
    r"|-{2,} ?Original Message|(?:_{20,}\n+)?From: .*\n(?:Sent|Date): "
    r"|-- $|Sent from (?:my \w+|\w+ for \w+)$|Get Outlook for )",
    re.MULTILINE,
)
# A line right under a quotation is shown as part of it. It is no command, but is the author's own.
_MARKED = re.compile(r"[\s\d.)*+-]*>")
_CODE_SPAN = r"(?<!`)(?P<ticks>`++)(?:(?!\n\n).)+?(?<!`)(?P=ticks)(?!`)"
_HIDDEN_OR_QUOTED = re.compile(
    rf"(?P<code>{_CODE_SPAN})|<!--.*?(?:-->|\Z)|<blockquote\b(?:.*</blockquote>|.*)",
    re.DOTALL | re.IGNORECASE,
)
_CODE_OR_FOLDED = re.compile(
    rf"{_CODE_SPAN}|<(?P<tag>code|pre|details)\b.*?(?:</(?P=tag)>|\Z)", re.DOTALL | re.IGNORECASE
)


@dataclass(frozen=True)
class Said:
    verbs: tuple[str, ...]  # one for each command, in lower case, and perhaps mistyped
    note: str  # all else, beginning with what follows the command


def read_comment(text: str) -> Said:
    """A command begins a line of plain text. Quotations and hidden text are left out."""
    text = _END_OF_MAIL.split(printable(text), maxsplit=1)[0]
    text = _HIDDEN_OR_QUOTED.sub(lambda found: found["code"] or "", text)
    without_code = _CODE_OR_FOLDED.sub(lambda found: re.sub(".", "x", found[0]), text).split("\n")
    plain, quoted = _plain_and_quoted_lines(text)
    verbs, before, after = list[str](), list[str](), list[str]()
    for number, line in enumerate(text.split("\n")):
        if number in plain and _COMMAND.match(without_code[number]):
            verb, line = _COMMAND.findall(line)[0]
            verbs.append(verb.lower())
        if not (number in quoted and _MARKED.match(line)):
            (after if verbs else before).append(line)
    parts = ("\n".join(lines).strip() for lines in (after, before))
    return Said(tuple(verbs), "\n\n".join(filter(None, parts)))


def _plain_and_quoted_lines(text: str) -> tuple[set[int], set[int]]:
    plain, quoted = set[int](), set[int]()
    for token in MarkdownIt().disable("inline").parse(text):
        if token.map and token.type == "blockquote_open":
            quoted.update(range(*token.map))
        elif token.map and token.level == 0 and token.type in ("paragraph_open", "heading_open"):
            plain.update(range(*token.map))
    return plain, quoted
