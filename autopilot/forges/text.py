"""Text on its way to a forge: it must not close issues, notify people or pass a length limit."""

import re
from urllib.parse import quote, unquote

from autopilot.core.secrets import MASK
from autopilot.core.text import one_line, printable

TITLE_LIMIT = 255  # Gitea's; GitHub allows one more
BODY_LIMIT = 65_000  # GitHub allows 65,536

_BREAK = "\u200b"  # a space of no width
_CUT = "\n\n(cut to fit)"

# Gitea also acts on "reopens" and on "!12". Emphasis and links do not hide a keyword.
_CLOSING = re.compile(
    r"(?<![a-z0-9])((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)[\s:*_~]*+)"
    r"(?=[\[(<*_]*+(?:[#!]\d|gh-\d|[\w.-]{1,100}+/[\w.-]{1,100}+[#!]\d"
    r"|(?:[^\[\]\n]{1,200}\]\()?https?://\S{1,300}/(?:issues|pulls?)/\d))",
    re.IGNORECASE,
)
# In code too: commit messages have no code, and review bots read the raw text.
_MENTION = re.compile(r"(?<![a-z0-9])(@|&#0*64;|&#x0*40;|&commat;)(?=[a-z0-9_])", re.IGNORECASE)
_MARKER_START = re.compile(r"<!--(?=\s*autopilot:)")
_MARKER = re.compile(r"\n\r?\n<!-- autopilot:(\S+) -->\s*\Z")
_CODE_SPAN = re.compile(r"(?<!`)((`++).+?(?<!`)\2)(?!`)")
_URL_AT_END = re.compile(r"(://|www\.)\S*\Z", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`\[\]*~$|]|(?<![^\W_])_|_(?![^\W_])|\A[#>+=-]|\A\d+[.)]")


def defuse(text: str) -> str:
    """`Fixes #1` becomes `Fixes issue #1`, and `@name` gains a space of no width. Idempotent."""
    text = _CLOSING.sub(_name_the_issue, printable(text))
    return _MARKER_START.sub(f"<!--{_BREAK}", _MENTION.sub(rf"\1{_BREAK}", text))


def _name_the_issue(found: re.Match[str]) -> str:
    keyword = found[1]
    if keyword[-1].isalpha() and found.string[found.end()] not in "#!":
        return keyword  # the start of a longer word, as in `fixtures/app#1`
    return f"{keyword}issue " if keyword[-1].isspace() else f"{keyword} issue "


def as_prose(text: str) -> str:
    """One line of Markdown that shows the text as it is. Only its code spans keep their meaning."""
    shown, rest = "", defuse(" ".join(text.split()))
    while span := _CODE_SPAN.search(rest):
        before = _escaped(rest[: span.start()])
        # A link would take in the opening backtick, and leave the code as Markdown.
        shown += before + (" " if _URL_AT_END.search(before) else "") + span[1]
        rest = rest[span.end() :]
    return shown + _escaped(rest)


def _escaped(text: str) -> str:
    """`<` becomes an entity, since a link would take in a backslash."""
    text = re.sub(r"&(?=#?\w+;)", "&amp;", text).replace("<", "&lt;")
    text = re.sub(r"\[(?=\[)", f"[{_BREAK}", text)  # Gitea reads [[a.png]] after Markdown
    text = _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)
    return re.sub(r"(?<= )\\\*\\\*\\\*(?= |\Z)", MASK, text)  # alone, it is no emphasis


def as_code(text: str) -> str:
    """Inline code, where links, images and markup stay text."""
    return "`" + one_line(text, 600).replace("`", "'") + "`"


def as_title(text: str, limit: int = TITLE_LIMIT) -> str:
    return one_line(defuse(one_line(text, limit)), limit)


def as_body(text: str, limit: int = BODY_LIMIT) -> str:
    """For a PR's body or a merge message."""
    return fit(defuse(text[: 2 * limit]), limit)


def as_comment(key: str, text: str, *, verbatim: bool = False) -> str:
    """Ends with a hidden marker, since a bot's trigger may have to come first."""
    marker = f"\n\n<!-- autopilot:{quote(key, safe='/:')} -->"
    room = BODY_LIMIT - len(marker)
    return (fit(text, room) if verbatim else as_body(text, room)).rstrip() + marker


def comment_key(comment: str) -> str | None:
    """The key that `as_comment` gave it. Anyone can type a marker, so check the author as well.

    Only a last line of its own counts, which a marker in a quotation or a code block never is.
    """
    found = _MARKER.search(comment)
    return unquote(found[1]) if found else None


def without_key(comment: str) -> str:
    return _MARKER.sub("", comment)


def fit(text: str, limit: int) -> str:
    """At most `limit` characters, with no code block left open to swallow what follows."""
    kept, note = text, ""
    while True:
        if len(kept) <= limit:
            whole = kept + _closing_fence(kept) + note
            if len(whole) <= limit or not kept:
                return whole[:limit]
            excess = len(whole) - limit
        else:
            excess = len(kept) - limit + len(_CUT)
        kept, note = kept[: max(0, len(kept) - excess)], _CUT


def _closing_fence(text: str) -> str:
    if "```" not in text and "~~~" not in text:
        return ""
    from markdown_it import MarkdownIt

    # If one more paragraph would end up as code, the block is open.
    last = MarkdownIt().disable("inline").parse(text + "\n\nmore")[-1]
    return f"\n{last.markup}" if last.type == "fence" else ""
