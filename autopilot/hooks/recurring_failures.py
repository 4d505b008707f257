"""Finds what went wrong in the same way in more than one PR. Lessons are made from it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autopilot.core.findings import Finding
from autopilot.core.state import NodeState
from autopilot.core.text import one_line

_WORDING = {
    "review": "Reviewers have raised this in several pull requests: {}",
    "failure": "Several pull requests have failed with: {}",
}


@dataclass(frozen=True)
class Occurrence:
    kind: str
    pr: str
    text: str

    @property
    def lesson(self) -> str:
        return _WORDING[self.kind].format(self.text)

    def resembles(self, other: "Occurrence") -> bool:
        """Ignores file names and numbers, which differ from one PR to the next."""
        mine, theirs = (
            Finding(severity="major", text=re.sub(r"\d+|\S+[./]\w\S*", " ", each.text))
            for each in (self, other)
        )
        worded = re.search(r"\w", mine.text) is not None
        return self.kind == other.kind and worded and mine.repeats(theirs)


def recurring(records: Mapping[str, NodeState]) -> list[list[Occurrence]]:
    """Groups of like occurrences, one from each PR. Those seen in the most PRs come first."""
    groups: list[dict[str, Occurrence]] = []
    for occurrence in _occurrences(records):
        group = next((g for g in groups if occurrence.resembles(next(iter(g.values())))), None)
        if group is None:
            groups.append({occurrence.pr: occurrence})
        else:
            group.setdefault(occurrence.pr, occurrence)
    groups.sort(key=len, reverse=True)
    return [list(group.values()) for group in groups if len(group) > 1]


def _occurrences(records: Mapping[str, NodeState]) -> Iterator[Occurrence]:
    for pr, record in records.items():
        for finding in record.findings:
            if finding.status not in ("declined", "refuted"):
                yield Occurrence("review", pr, one_line(finding.text, 300))
        for failure in record.recent_failures:
            yield Occurrence("failure", pr, failure)
