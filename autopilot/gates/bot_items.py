"""Finds the items with a severity in a review bot's text, collapsed sections included."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from autopilot.core.findings import Severity
from autopilot.gates.bot_labels import Line, is_rating, read_line, says_nothing, without_html

_QUOTE = re.compile(r"^ {0,3}(?:> ?)+", re.MULTILINE)
_QUOTATION = re.compile(r"^ {0,3}>.*", re.MULTILINE)
_PIECE = re.compile(
    r"""(?P<code> ^[ ]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n
          (?: (?![ ]*(?P=fence)\w) [^\n]*+\n )*? [ ]*(?P=fence)[`~]*[ ]*$ )
      | (?P<open> <details\b[^<>\n]*> ) | (?P<close> </details> )
      | <summary\b[^<>\n]*> (?P<summary> .{0,2000}? ) </summary>
      | (?P<line> (?: `[^`\n]*` | (?!</?details|<summary) [^\n] )++ )""",
    re.DOTALL | re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_HTML_ROW = re.compile(r"^(\|.*)|(`[^`\n]*`)|<(li|tr|/td|/th|/?table|td|th|/tr)>", re.MULTILINE)
_MARKDOWN_ROW = {"li": "\n- ", "tr": "\n| ", "/td": " | ", "/th": " | "}
_HEADING = re.compile(r"\s*(?:(#{1,6}) |<h(\d))")
_TITLE = re.compile(r"(?:[-*+] |\d+[.)] )?\*\*[^*]+\*\*:?|\w[\w ]{,30}:")
_SEVERITY_FIELD = re.compile(r"[\W_]*severity\b", re.IGNORECASE)
_RULE = re.compile(r"\s*[-*_]{3,}\s*")
_BULLET = re.compile(r"([-*+]|\d+[.)]) ")
_FILE_TITLE = re.compile(r"(\S+?)(?:-\d+-\d+)?(?: \(\d+\)|: \d+)")
# Where bots put what they did not post on the diff, at times with a place and no label.
_SECTIONS: dict[Severity, re.Pattern[str]] = {
    "minor": re.compile(r"suppressed|and nitpick", re.IGNORECASE),
    "major": re.compile(r"outside (of )?(the )?diff|failed to post", re.IGNORECASE),
}
_COUNT = re.compile(r"(?:\(|: )(\d+)\W*$")
_SETTLED = re.compile(
    r"\W*(resolved|fixed|addressed)\b( \w+s\b| since\b.*| from\b.*|[\W\d])*", re.I
)


@dataclass
class Item:
    severity: Severity | None = None
    file: str | None = None
    line: int | None = None
    lines: list[str] = field(default_factory=list)
    sections: tuple[str, ...] = ()  # the titles of the collapsed sections around it

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def items_in(text: str, *, reply: bool = False) -> list[Item]:
    """What a reply quotes is not its own. Elsewhere, bots use quotes to frame their items."""
    reader = _Reader()
    text = (_QUOTATION if reply else _QUOTE).sub("", text)
    text = _HTML_ROW.sub(lambda row: row[1] or row[2] or _MARKDOWN_ROW.get(row[3], ""), text)
    for kind, piece in _pieces(text):
        reader.take(kind, piece)
    return [
        item
        for item in reader.items
        if item.severity and item.lines and (item.line or not _is_status(item.lines[0]))
    ]


def _is_status(title: str) -> bool:
    """A label may also head a count, or rate the PR as a whole."""
    return says_nothing(title) or is_rating(title)


def as_one_item(text: str) -> Item:
    """For a comment that opens a thread. Its collapsed parts go last, since they can be long."""
    item, collapsed, depth = Item(), list[str](), 0
    for kind, piece in _pieces(text):
        depth = max(0, depth + (kind == "open") - (kind == "close"))
        shown = piece if kind == "code" else without_html(piece)
        if kind == "line" and not (depth or item.severity or item.lines[1:]):
            line = read_line(shown)
            item.severity, shown = line.severity, line.text if line.severity else shown
        if shown and kind not in ("open", "close"):
            (collapsed if depth else item.lines).append(shown)
    return replace(item, lines=item.lines + collapsed)


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    for piece in _PIECE.finditer(text):
        kind = str(piece.lastgroup)
        yield kind, piece[kind]


@dataclass
class _Section:
    """The text as a whole, or one `<details>` in it."""

    title: str = ""
    file: str | None = None
    severity: Severity | None = None  # of the items in it that have no label
    listing: bool = False  # its title was a label, so whatever follows is an item
    settled: bool = False  # it recalls what is no longer a problem
    level: int = 0  # of its heading
    unread: Item | None = None  # all its text, which is the finding if no item is found in it

    def remember(self, text: str) -> None:
        if self.unread:
            self.unread.lines.append(text)
            if "~~" in text:  # its item was struck out
                self.unread.severity = None


class _Reader:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._sections = [_Section()]
        self._item: Item | None = None  # the one that is being read
        self._began_with = ""
        self._title = ""  # the last line in bold, for a label that follows it
        self._severity_column = False

    def take(self, kind: str, piece: str) -> None:
        item, section = self._item, self._sections[-1]
        if kind == "open":
            self._sections.append(replace(section, title="", listing=False))
        elif kind == "close":
            del self._sections[max(1, len(self._sections) - 1) :]
            if item and len(item.sections) > len(self._sections):
                self._item = None
        elif kind == "code":
            self._add(piece)
        elif not (text := without_html(piece)):
            return
        elif item and self._began_with == "summary":
            self._within_summarised(item, read_line(text))
        elif kind == "summary":
            self._summary(" ".join(text.split()))
        elif _RULE.fullmatch(text):
            self._item, section.listing = None, False
        elif heading := _HEADING.match(piece):
            self._heading(text, level=int(heading[2] or len(heading[1])))
        else:
            section.remember(text)
            self._line(text)

    def _summary(self, text: str) -> None:
        section, line = self._sections[-1], read_line(text)
        section.title = text
        if line.severity and (line.number or not says_nothing(line.text)):
            self._begin(line, "summary")
        elif self._opens_section(text, line):
            return
        elif file := _FILE_TITLE.fullmatch(text):
            section.file = file[1]
        elif "comments (" in text.lower():  # of another kind than the title before it
            section.severity = section.unread = None

    def _within_summarised(self, item: Item, line: Line) -> None:
        """All of such a `<details>` is one item. Its first lines repeat the label and the place."""
        if item.lines[1:] or line.text:
            self._add(line.text)
        elif line.file:
            item.file, item.line = line.file, line.number

    def _heading(self, text: str, level: int) -> None:
        section, line = self._sections[-1], read_line(text)
        within = (section.listing or section.unread) and level > (section.level or 3)
        if len(self._sections) == 1 and not within:
            self._sections[0] = section = _Section(level=level)
        section.remember(text)
        self._item, self._title = None, ""
        if not self._opens_section(text, line):
            self._begin(line, "heading", labelled=section.listing or bool(line.number))

    def _line(self, text: str) -> None:
        item, section, bullet = self._item, self._sections[-1], _BULLET.match(text)
        self._severity_column = text.startswith("|") and (
            self._severity_column or "severity" in text.lower()
        )
        line = read_line(text, any_cell=self._severity_column)
        title, labelled = self._title, bool(line.severity and not line.number)
        if labelled:
            self._title = ""
        if labelled and ((line.text and says_nothing(line.text)) or is_rating(title)):
            self._item = None  # a count, or a rating
        elif labelled and not line.text and title and _SEVERITY_FIELD.match(text):
            self._begin(replace(line, text=title), "line")
        elif (
            labelled
            and not line.text
            and _SEVERITY_FIELD.match(text)
            and item
            and not item.severity
        ):
            item.severity = line.severity
        elif item and self._continues_head(item, line, bullet=bool(bullet)):
            item.severity = line.severity or item.severity
            item.file, item.line = item.file or line.file, item.line or line.number
            self._add(line.text)
        elif not text.startswith("|") and self._opens_section(text, line, titled=False):
            self._item = None
        elif line.severity or line.number:
            if item and not (item.severity or item.lines[1:] or line.number or bullet):
                line = replace(line, file=item.file, number=item.line)  # given under a heading
            self._begin(line, "bullet" if bullet else "line")
        elif section.listing and (not item or (bullet and self._began_with == "bullet")):
            self._begin(Line(text[bullet.end() :]) if bullet else line, "bullet" if bullet else "")
        else:
            self._add(text)
            if _TITLE.fullmatch(text) and not (item and item.severity and item.lines == [text]):
                self._title = text[bullet.end() :] if bullet else text
                section.settled &= not text.startswith("**")

    def _continues_head(self, item: Item, line: Line, *, bullet: bool) -> bool:
        """An item's title, place and label may each have a line of their own."""
        if len(item.sections) != len(self._sections) or (line.number and item.line):
            return False
        if not item.lines:
            return bool(item.line) and not (
                bullet and line.severity and self._began_with == "bullet"
            )
        only_marks = bool(line.severity or line.number) and not line.text
        return only_marks and not item.lines[1:] and not (line.severity and item.severity)

    def _opens_section(self, text: str, line: Line, *, titled: bool = True) -> bool:
        section = self._sections[-1]
        if line.number:
            return False
        if line.severity:
            if says_nothing(line.text):
                section.severity, section.listing = line.severity, "(0)" not in text
                section.settled &= len(self._sections) > 1
                return True
        elif (titled or text.startswith("**")) and _SETTLED.fullmatch(text):
            section.settled = True
            return True
        elif ((count := _COUNT.search(text)) or titled) and len(text.split()) < 10:
            for severity, title in _SECTIONS.items():
                if title.search(text):
                    section.severity, section.listing, section.settled = severity, False, False
                    if count and int(count[1]) and severity == "major":
                        titles = tuple(each.title for each in self._sections)
                        section.unread = Item(severity, sections=titles)
                        self.items.append(section.unread)
                    return True
        return False

    def _begin(self, line: Line, began_with: str, *, labelled: bool = True) -> None:
        section = self._sections[-1]
        self._item, self._began_with = Item(), began_with
        self._item.severity = line.severity or (section.severity if labelled else None)
        self._item.file, self._item.line = line.file or section.file, line.number
        self._item.sections = tuple(each.title for each in self._sections)
        self._add(line.text.lstrip("# "))
        if not section.settled:
            self.items.append(self._item)
        if section.unread and self._item.severity:
            section.unread.severity = None

    def _add(self, text: str) -> None:
        """What is collapsed inside an item is left out: prompts for agents, logs of analysis."""
        if text and self._item and len(self._item.sections) == len(self._sections):
            self._item.lines.append(text)
