"""Finds the repository's PR template, and puts each part of a description where it asks for it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from autopilot.config.yaml import parse_yaml, split_front_matter
from autopilot.core.base import Sha
from autopilot.core.problems import BadInput
from autopilot.forges.text import fit
from autopilot.git.repository import Repository

# The parts of a description, under these headings where the template has none for them.
WHAT, WHY, TESTING, ISSUE = "What changed", "Why", "How it was tested", "Issue"

_MAX_TEMPLATE = 12_000
_NAME = "pull_request_template"
# By forge, and the first counts. Each also takes a template that only the other would.
_FOLDERS = {
    "github": (".github", ".", "docs", ".gitea"),
    "gitea": (".", ".gitea", ".github", "docs"),
}
_SUFFIXES = (".md", ".markdown", ".txt", "", ".yaml", ".yml")
# The first that matches a heading counts.
_ASKS_FOR = {
    "": r"check ?list|\btypes?\b|\bkind\b|breaking|user.facing|change ?log|release.note|screenshot"
    r"|\bcurrent\b|\bold\b|\bwho\b",
    TESTING: r"\btest(s|ed|ing)?\b|verif|validat|\bqa\b",
    WHAT: r"\bwhat\b(?!.*\b(issue|problem|ticket))|descri|summary|overview|new behaviou?r",
    ISSUE: r"\b(issue|ticket)s?\b|^\W*(related|references|links|fixes|closes)\W*$",
    WHY: r"\bwhy\b|motivation|^\W*context|background|rationale|purpose|problem|\bgoal",
    "changes": r"\bchanges?\b|solution",  # says what changed, if no other heading does
}
_HEADING = re.compile(
    r" {0,3}#{1,6}\s+(.+)|[*_]{1,2}([^*_\s][^*_]*)[*_]{1,2}(?:[:\s]+[*_(].*|:?\s*)"
)
_LABEL = re.compile(r"(\w+(?: \w+){,2}):\s*")
_UNDERLINE = re.compile(r"(===+|---+)\s*")
_COMMENT_OR_CODE = re.compile(r"<!--.*?(?:-->|\Z)|^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)", re.S | re.M)
_TICKED = re.compile(r"^([\s>]*(?:[-*+]|\d+[.)])\s+\[)[xX](?=\])", re.M)
_CLOSING_BLANK = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?: *[/|] *\w+)*:? +"
    r"#(?: ?(?:\([^()\n]*\)|<[^<>\n!]*>|\[[^\[\]\n]*\]|\{+[^{}\n]*\}+)|\w*)",
    re.IGNORECASE,
)


async def read_template(repo: Repository, commit: Sha, forge: str) -> str:
    """As Markdown. Empty if there is none, or if it is a form that cannot be read."""
    folders = _FOLDERS.get(forge, _FOLDERS["github"])
    paths = await _files(repo, commit, [f"{folder}/" for folder in folders])
    if of_several := [f"{path}/" for path in paths if path.lower().endswith(_NAME)]:
        paths += await _files(repo, commit, of_several)
    for path in candidates(paths, folders):
        if text := await repo.read(commit, path):
            return fit(as_markdown(text, path), _MAX_TEMPLATE)
    return ""


async def _files(repo: Repository, commit: Sha, folders: Sequence[str]) -> list[str]:
    listed = await repo.git("ls-tree", "-z", "--name-only", commit, "--", *folders)
    return listed.split("\0")[:-1]


def candidates(paths: Sequence[str], folders: Sequence[str]) -> list[str]:
    """The best first. Of a folder of templates, only the default or the only one counts."""
    known = [path for path in map(PurePosixPath, paths) if path.suffix.lower() in _SUFFIXES]
    several = [path for path in known if path.parent.name.lower() == _NAME]
    ranked = [
        ((path in several, folders.index(home), _SUFFIXES.index(path.suffix.lower())), str(path))
        for path in known
        if (home := str(path.parents[path in several])) in folders
        if path.stem.lower() == _NAME
        or (path in several and (len(several) == 1 or path.stem.lower() == "default"))
    ]
    return [path for _, path in sorted(ranked)]


def as_markdown(text: str, path: str) -> str:
    text = text.removeprefix("\ufeff")
    if not path.lower().endswith((".yaml", ".yml")):
        front, rest = split_front_matter(text)
        return rest if front is None or re.match(r"\s*[\w-]+:", front) else text
    try:
        form = parse_yaml(text, path).data
    except BadInput:
        return ""
    return "\n\n".join(part for field in _entries(form, "body") for part in _of_field(field))


def _of_field(field: Mapping[str, Any]) -> Iterator[str]:
    """One field of Gitea's forms, as Gitea writes it when it is left empty."""
    attributes = field.get("attributes")
    if field.get("type") != "markdown" and isinstance(attributes, dict):
        yield f"### {attributes.get('label') or field.get('id') or 'Notes'}"
        if field.get("type") == "checkboxes":
            options = _entries(attributes, "options")
            yield "\n".join(f"- [ ] {option.get('label')}" for option in options)
        elif value := attributes.get("value"):
            yield str(value).strip()


def _entries(data: object, key: str) -> list[dict[str, Any]]:
    found = data.get(key) if isinstance(data, dict) else None
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def filled(template: str, parts: Mapping[str, str], issue: int | None) -> str:
    """The template's own words all stay, but for a closing keyword and a tick."""
    template = _TICKED.sub(r"\1 ", template.strip())
    if template.rfind("<!--") > template.rfind("-->"):
        template += "\n-->"
    link = f"Part of #{issue}" if issue else ""
    lines, visible = template.split("\n"), _visible(template).split("\n")
    blanks = [n for n, line in enumerate(visible) if _CLOSING_BLANK.search(line)]
    for n in blanks:
        if link or _CLOSING_BLANK.fullmatch(lines[n].strip()):
            lines[n] = _CLOSING_BLANK.sub(link, lines[n])
    places, left = _places(lines, visible), dict(parts)
    if link and not blanks:
        home = ISSUE if ISSUE in places else WHY
        left[home] = "\n\n".join(filter(None, (left.get(home), f"{link}.")))
    # What changed comes first, whether or not the template asks for it.
    own = [f"## {name}\n\n{text}" for name, text in left.items() if text and name not in places]
    for name, place in places.items():
        lines[place] += f"\n\n{left[name]}\n" if left.get(name) else ""
    body = re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
    return "\n\n".join([body, *own] if WHAT in places else [*own, body]).strip()


def _visible(template: str) -> str:
    """Without comments and code blocks. Every line stays in its place."""
    return _COMMENT_OR_CODE.sub(lambda found: "\n" * found[0].count("\n"), template)


def _places(lines: Sequence[str], visible: Sequence[str]) -> dict[str, int]:
    """For each part that a heading asks for, the line after which it goes."""
    places: dict[str, int] = {}
    for n, line in enumerate(visible):
        underlined = bool(line.strip() and _UNDERLINE.fullmatch("".join(visible[n + 1 : n + 2])))
        is_heading = underlined or _HEADING.fullmatch(line) or _LABEL.fullmatch(line)
        # Nothing can follow a line that ends inside a comment.
        if is_heading and lines[n].count("<!--") == lines[n].count("-->"):
            words = re.sub(r"\(.{4,}\)", "", line)
            asked = (name for name, sign in _ASKS_FOR.items() if re.search(sign, words, re.I))
            places.setdefault(next(asked, ""), n + underlined)
    if (changes := places.pop("changes", None)) is not None:
        places.setdefault(WHAT, changes)
    places.pop("", None)
    return places
