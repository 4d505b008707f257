"""Reads one line of a review bot's text: its severity label, the place that it names, and the rest.

A label is set apart from the sentence, as in `[P1]`, `**Critical:**` or a badge. The same word in
running text is no label, and neither is a count.
"""

import re
from dataclasses import dataclass

from autopilot.core.findings import Severity, worst

_WORDS: dict[Severity, str] = {
    "blocker": "p0|p1|critical|blocker|blocking",
    "major": "p2|major|high|medium",
    "minor": "p3|minor|low|trivial|nit|nitpick|non-blocking",
}
_ANY_WORD = "|".join(_WORDS.values())
_THINGS = "issue|bug|finding|comment|problem|concern|item|suggestion|blocker"
_DECORATION = r"(?:\d++[.)](?!\d)|:[a-z]+_\w+:|[^\w`~]|_)*+"  # bullets, numbers, emoji and emphasis
_LABEL = re.compile(
    rf"""{_DECORATION} (?:`(?=p\d|(?-i:[A-Z])))?  # `low` is the name of a variable
    (?:severity[\W_]+|priority[\W_]+(?=p\d))? (?:security-)?
    (?:{"|".join(f"(?P<{name}>{words})" for name, words in _WORDS.items())})
    (?:[ -](?:badge|severity|priority))? (?:(?:[ ]security)?[ ](?:{_THINGS})s?|s)? (?:[ ]?\(\w+\))?
    (?: \s*$ | [*_`\])]++(?!\w|[ ](?:is|was)\b):? | \s*:[*_]* | \s+[-–—](?=\s)
      | (?:(?<=p\d)|(?<=(?-i:CRITICAL))|(?<=🔴[ ]critical)) \s++
        (?!(?:\w+[ ])?(?:{_THINGS})s\b|(?:and|or|is|was|resolved|fixed|addressed)\b|[=/,]) )""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL_LAST = re.compile(
    rf"""(?<=\S)[ ] (?:[-–—][ ])? [*_]* (?:[\[(](?=[^\W_]+[\])]) | \(?severity[*_]*:[\W_]+)
    (?P<word>{_ANY_WORD}) [\])*_.]* $""",
    re.IGNORECASE | re.VERBOSE,
)
# Greptile's older labels. With a capital, they would be the parts of a summary.
_KIND = re.compile(r"\*\*(?:(?P<major>logic|syntax)|style):\*\* *")
_RATING = re.compile(
    r"""[\W_]* (?:(?:merge|overall|estimated|code|review|change|pr)[ ])*
    (?:risk|confidence|effort|impact|complexity) (?:[ ](?:level|score|rating|assessment))?
    [\W\d_]*""",
    re.IGNORECASE | re.VERBOSE,
)
_NOTHING = re.compile(
    rf"""[\W_]*+ (?: (?:\d\d?|none|nothing|n/a|passed)
                     (?:[ ](?:found|identified|detected|to[ ]report|{_THINGS}|{_ANY_WORD}))?
                     (?:[\W_]*$ | [*_ ]*(?:[.;!|·)]|(?<=\d),|\(see)(?!\w))
                   | (?:\d+|(?:(?:i|we)[ ]found[ ]|there[ ]are[ ])?no) (?:[ ][\w-]+){{0,2}}
                     [ ](?:{_THINGS})s (?: [\W_]*$ | [^\w ]
                     | [ ](?:were|found|identified|detected|remain|in[ ]th[ie]s|to[ ]report) ) )""",
    re.IGNORECASE | re.VERBOSE,
)

_LINES = r"(?P<line>\d{1,7})(?:-L?\d+)?"
_PATH = r"[\w.@+/-]*\.[a-z]\w*"
_PLACES = (
    rf"https?://\S+?/blob/\w+/(?P<file>[^#\s]+)#L{_LINES}",
    rf"`(?P<file>[^`]+)`,? \(?lines? {_LINES}\)?(?: \(link\))?",
    rf"(?P<file>{_PATH}),? \(?lines? {_LINES}\)?",
    rf"`(?P<file>[^`:]*[a-z][^`:]*)(?::L?|#L){_LINES}`",
    rf"(?P<file>{_PATH})(?::L?|#L){_LINES}",
)
_PLACE_ANYWHERE = [re.compile(rf"(?<![\w/:.-])\(?{place}\)?", re.IGNORECASE) for place in _PLACES]
_PLACE_FIRST = [
    re.compile(rf"{_DECORATION}{place}[*_]*(?:\s*$|:|\s+[-–—]\s|\s+(?=\[|\*\*))", re.IGNORECASE)
    for place in (
        *_PLACES,
        rf"(?<=# )(?P<file>\S*[./]\S+) \({_LINES}\)",
        rf"(?:(?=`)`|(?=\d+-\d+:)){_LINES}`?(?P<file>)",  # its section names the file
    )
]
_FILE_FIRST = re.compile(rf"{_DECORATION}`?(?P<file>{_PATH})`?[*_]*(?::[*_]*|\s+[-–—|])\s")

_IMAGE = re.compile(r"!\[([^\[\]]*)\]\([^()]*\)|<img\b(?:[^<>]*?\balt=\"([^\"]*)\")?[^<>]*>")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_TAG = re.compile(
    r"(`[^`]*`)|</?(a|b|blockquote|br|code|d[dl]|div|em|h\d|i|li|p|picture|source|strong|su[bp]|ul)"
    r"(?:\s[^<>]*|/)?>"
)
_MARKDOWN = {"b": "**", "strong": "**", "em": "_", "i": "_", "code": "`"}
_FIELDS = re.compile(r"(?:^|\s)[|·](?:\s|$)")
_CATEGORY = re.compile(r"_[^_]+_")
_LONGEST = 600  # of a line that may hold a label


@dataclass(frozen=True)
class Line:
    text: str  # without its label, the categories beside that, and a place that comes first
    severity: Severity | None = None
    file: str | None = None
    number: int | None = None


def without_html(text: str) -> str:
    """The same as Markdown, with each badge as `[its name]`."""
    text = text.replace("&nbsp;", " ")
    text = _IMAGE.sub(lambda image: f"[{alt}]" if (alt := image[1] or image[2]) else "", text)
    return _TAG.sub(lambda tag: tag[1] or _MARKDOWN.get(tag[2], ""), text).rstrip()


def says_nothing(text: str) -> bool:
    """Whether it is only a count, or a way to say that there is none."""
    return not re.search(r"[^\W\d_]", text) or bool(_NOTHING.match(text))


def is_rating(text: str) -> bool:
    """Whether it is a title such as "Merge risk", under which `High` is about the whole PR."""
    return bool(_RATING.fullmatch(text))


def read_line(text: str, *, any_cell: bool = False) -> Line:
    """With `any_cell`, it is a row of a table that has a column for the severity."""
    plain = _LINK.sub(r"\1", text).strip()
    start, end = plain[:_LONGEST], plain[_LONGEST:]
    first = _find_place(start, first=True)
    place = first or _find_place(start)
    lead = first or (None if place else _FILE_FIRST.match(start))
    severity, rest = _take_labels(start[lead.end() :] if lead else start, any_cell or bool(place))
    if not (severity or first):
        return Line(text)
    if not place:
        return Line(rest + end, severity, lead["file"] if lead else None)
    return Line(rest + end, severity, place["file"] or None, int(place["line"]))


def _find_place(text: str, *, first: bool = False) -> re.Match[str] | None:
    if first:
        return next(filter(None, (pattern.match(text) for pattern in _PLACE_FIRST)), None)
    return next(filter(None, (pattern.search(text) for pattern in _PLACE_ANYWHERE)), None)


def _take_labels(text: str, any_field: bool) -> tuple[Severity | None, str]:
    if kind := _KIND.match(text.strip()):
        return "major" if kind["major"] else "minor", text.strip()[kind.end() :]
    if last := _LABEL_LAST.search(text):
        title = text[: last.start()]
        if not (says_nothing(title) or _LABEL.match(title) or is_rating(title)):
            text, any_field = f"{last['word']} | {title.lstrip('#-+ ')}", False
    fields = [field.strip() for field in _FIELDS.split(text) if field.strip()]
    found: list[Severity] = []
    kept: list[str] = []
    for field in fields:
        category = _CATEGORY.fullmatch(field)
        # After other words, `Risk | High` is no label.
        may_be_label = category or any_field or not kept or _is_category(kept[-1], field)
        while may_be_label and (label := _LABEL.match(field)):
            found += [severity for severity in _WORDS if label[severity]]
            field = field[label.end() :]
        row_number = field.isdigit() and not found
        place_only = any(pattern.fullmatch(field) for pattern in _PLACE_ANYWHERE)
        if re.search(r"\w", field) and not (category or row_number or place_only):
            kept.append(field.strip(" :-–—"))
    if not found:
        return None, text.strip()
    rest = " · ".join(kept)
    return worst(found), rest.replace("**", "") if rest.count("**") % 2 else rest


def _is_category(before: str, field: str) -> bool:
    """As in `Potential issue | 🔴 Critical`, where the emphasis is missing."""
    return field.startswith(tuple("🔴🟠🟡🔵")) and not is_rating(before)
