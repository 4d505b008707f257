"""Lessons: what went wrong in the same way in more than one PR."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autopilot.core.findings import Finding
from autopilot.core.state import Failure, Record
from autopilot.core.text import one_line

_MAX_SETBACKS = 5
_COMPLAINT = re.compile(r"error|fail|assert|denied|missing|not found", re.IGNORECASE)
_TALLY = re.compile(r"\d+ (failed|errors?)\b|^[-=_]{3}", re.IGNORECASE)
_WORDING = {
    "review": "Reviewers have raised this in several pull requests: {}",
    "failure": "Several pull requests have failed with: {}",
}


@dataclass(frozen=True)
class Sighting:
    kind: str
    pr: str
    text: str

    def resembles(self, other: "Sighting") -> bool:
        """Wherever it was: the file and the numbers differ from one PR to the next."""
        mine, theirs = (
            Finding(severity="major", text=re.sub(r"\d+|\S+[./]\w\S*", " ", each.text))
            for each in (self, other)
        )
        worded = re.search(r"\w", mine.text) is not None
        return self.kind == other.kind and worded and mine.repeats(theirs)


@dataclass(frozen=True)
class Candidate:
    sightings: list[Sighting]

    @property
    def lesson(self) -> str:
        first = self.sightings[0]
        return _WORDING[first.kind].format(first.text)


def recurring(records: Mapping[str, Record]) -> list[Candidate]:
    """Those seen in the most PRs come first."""
    groups: list[dict[str, Sighting]] = []
    for sighting in _sightings(records):
        group = next((g for g in groups if sighting.resembles(next(iter(g.values())))), None)
        if group is None:
            groups.append({sighting.pr: sighting})
        else:
            group.setdefault(sighting.pr, sighting)
    groups.sort(key=len, reverse=True)
    return [Candidate(list(group.values())) for group in groups if len(group) > 1]


def with_setback(setbacks: list[str], failure: Failure) -> list[str]:
    """Adds the one line of its output that says most. A silent failure teaches nothing."""
    lines = [line for line in map(str.strip, failure.evidence.splitlines()) if line]
    lines = [line for line in lines if not _TALLY.search(line)]
    if failure.kind in ("conflict", "review") or not lines:
        return setbacks
    telling = one_line(next(filter(_COMPLAINT.search, lines), lines[-1]))
    return list(dict.fromkeys([*setbacks, telling]))[-_MAX_SETBACKS:]


def _sightings(records: Mapping[str, Record]) -> Iterator[Sighting]:
    for pr, record in records.items():
        for finding in record.findings:
            if finding.status not in ("declined", "refuted"):
                yield Sighting("review", pr, one_line(finding.text, 300))
        for setback in record.setbacks:
            yield Sighting("failure", pr, setback)
