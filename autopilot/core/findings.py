"""Review findings, and how a repeat is recognised."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, Self, get_args

from pydantic import model_validator

from autopilot.core.base import Stored

Severity = Literal["blocker", "major", "minor"]

_SAME_TOPIC = 0.75  # share of words in common
_BOLD_TITLE = re.compile(r"\s*\*\*([^*]+[^*:])\*\*(?!:)")
_KIND_ABOVE_TITLE = re.compile(
    r"\A(?:_|[^\x00-\x7f\w])[^\n*`]{,80}\n(?=\*\*)"
)  # "⚠️ Potential issue"
_WORST_FIRST: tuple[Severity, ...] = get_args(Severity)


class Finding(Stored):
    id: str = ""
    severity: Severity
    file: str | None = None
    line: int | None = None
    text: str
    by: str = ""  # the reviewer
    source: str | None = None  # the id of the comment on the forge, if that is where it came from
    status: Literal["open", "addressed", "fixed", "declined", "refuted", "noted"] = "open"
    reply: str = ""  # why it was declined or refuted
    answered: bool = False  # on the forge, and its thread there is resolved
    upheld: bool = False  # a judge rejected the reason for declining it
    offered: bool = False  # a minor that has gone along with a repair
    inline: bool = False  # its source is an inline comment

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        """A release without `inline` called a declined finding answered with its thread open."""
        if not self.inline and (self.source or "").startswith("inline:"):
            self.inline, self.answered = True, self.answered and self.status != "declined"
        return self

    @property
    def blocks_merge(self) -> bool:
        return self.severity != "minor" and self.status == "open"

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"[{self.severity}] {place + ': ' if place else ''}{self.text}"

    def repeats(self, other: "Finding") -> bool:
        return self.similarity(other) >= _SAME_TOPIC

    def similarity(self, other: "Finding") -> float:
        """The share of words in common, in one file. Lines are ignored, since repairs move them."""
        if self.source or other.source:
            return 0
        if self.file != other.file:
            return 0
        mine, theirs = (set(re.findall(r"\w+", f.text.lower())) for f in (self, other))
        return len(mine & theirs) / len(mine | theirs) if mine or theirs else 1

    def makes_same_point(self, other: "Finding") -> bool:
        """For a bot's findings. It keeps a title when it rewords the rest, or the lines move."""
        if self.file and other.file and not _same_path(self.file, other.file):
            return False
        if _words(self.text) == _words(other.text):
            return True
        same_line = self.line is not None and self.line == other.line
        mine, theirs = _title(self.text), _title(other.text)
        return any(
            len(title) > 1 and (mine == theirs or (same_line and {*title} <= {*_words(text)}))
            for title, text in ((mine, other.text), (theirs, self.text))
        )

    def outweighs(self, other: "Finding") -> bool:
        """Whether it holds a PR back at least as much."""
        return self.severity != "minor" or other.severity == "minor"


def worst(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=_WORST_FIRST.index)


def with_new(history: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    numbered = enumerate(new, len(history) + 1)
    return [*history, *(finding.model_copy(update={"id": f"f{n}"}) for n, finding in numbered)]


def merge_findings(history: Sequence[Finding], raised: Sequence[Finding]) -> list[Finding]:
    """The history with the findings of a review by agents worked in.

    A repeat keeps its id. What the author addressed, and the review left unraised, is fixed.
    """
    findings, raised = [finding.model_copy() for finding in history], _distinct(raised)
    repeated = _repeated(history, raised)
    for n, new in enumerate(raised):
        if n not in repeated:
            status = "noted" if new.severity == "minor" else "open"
            findings = with_new(findings, [new.model_copy(update={"status": status})])
        else:
            _raise_again(findings[repeated[n]], new)
    for finding in findings:
        if finding.status == "addressed":
            finding.status = "fixed"
    return findings


@lru_cache(maxsize=4096)  # each poll compares every two of a bot's findings
def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.lower()))


@lru_cache(maxsize=4096)
def _title(text: str) -> tuple[str, ...]:
    """The words of its first line, or of the bold start of that, without a place."""
    line = _KIND_ABOVE_TITLE.sub("", text).partition("\n")[0][:500]
    bold = _BOLD_TITLE.match(line)
    return _words(re.sub(r"\S+:\d\S*", "", bold[1] if bold else line))


def _same_path(one: str, other: str) -> bool:
    """A summary may give only the end of a path."""
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")


def _distinct(raised: Sequence[Finding]) -> list[Finding]:
    """Within one round, similar findings both count: "`a` is unchecked", "`b` is unchecked"."""
    kept: dict[object, Finding] = {}
    for new in raised:
        key = (new.file, new.line, *new.text.lower().split())
        kept[key] = min(kept.get(key, new), new, key=lambda f: _WORST_FIRST.index(f.severity))
    return list(kept.values())


def _repeated(history: Sequence[Finding], raised: Sequence[Finding]) -> dict[int, int]:
    """Which earlier finding each new one repeats, by position. Closest first, and each once."""
    pairs = [
        (-similarity, n, earlier)
        for n, new in enumerate(raised)
        for earlier, old in enumerate(history)
        if (similarity := new.similarity(old)) >= _SAME_TOPIC
    ]
    repeated: dict[int, int] = {}
    for _, n, earlier in sorted(pairs):
        if n not in repeated and earlier not in repeated.values():
            repeated[n] = earlier
    return repeated


def _raise_again(old: Finding, new: Finding) -> None:
    """In its new words, since those are what the author and the judge must answer."""
    if new.severity != "minor":
        old.severity = worst([old.severity, new.severity])
        old.status = "declined" if old.status == "declined" else "open"
    elif old.status == "addressed":
        old.severity, old.status = "minor", "noted"
    else:
        return
    old.text, old.line = new.text, new.line
