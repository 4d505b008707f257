"""Review findings, and how a repeat is recognised."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

from autopilot.core.base import Stored

Severity = Literal["blocker", "major", "minor"]

_SAME_TOPIC = 0.75  # share of words in common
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
    answered: bool = False  # on the forge
    upheld: bool = False  # a judge rejected the reason for declining it
    offered: bool = False  # a minor that has gone along with a repair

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
            return float(self.source == other.source)
        if self.file != other.file:
            return 0
        mine, theirs = (set(re.findall(r"\w+", f.text.lower())) for f in (self, other))
        return len(mine & theirs) / len(mine | theirs) if mine or theirs else 1


def merge_findings(
    history: Sequence[Finding], raised: Sequence[Finding], *, whole_review: bool = True
) -> list[Finding]:
    """The history with newly raised findings worked in.

    A repeat keeps its id. What the author addressed, and a whole review left unraised, is fixed.
    """
    findings, raised = [finding.model_copy() for finding in history], _distinct(raised)
    repeated = _repeated(history, raised)
    for n, new in enumerate(raised):
        if n not in repeated:
            status = "noted" if new.severity == "minor" else "open"
            findings.append(
                new.model_copy(update={"id": f"f{len(findings) + 1}", "status": status})
            )
        elif not new.source:
            _raise_again(findings[repeated[n]], new)
    for finding in findings:
        if whole_review and finding.status == "addressed":
            finding.status = "fixed"
    return findings


def _distinct(raised: Sequence[Finding]) -> list[Finding]:
    """Within one round, similar findings both count: "`a` is unchecked", "`b` is unchecked"."""
    kept: dict[object, Finding] = {}
    for new in raised:
        key = new.source or (new.file, new.line, *new.text.lower().split())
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
        old.severity = min(old.severity, new.severity, key=_WORST_FIRST.index)
        old.status = "declined" if old.status == "declined" else "open"
    elif old.status == "addressed":
        old.severity, old.status = "minor", "noted"
    else:
        return
    old.text, old.line = new.text, new.line
