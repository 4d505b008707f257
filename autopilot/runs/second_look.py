"""What passed the gates and still deserves a person's second look, the most doubtful first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autopilot.core.history import Entry
from autopilot.core.state import NodeState, State
from autopilot.core.text import listed, one_line

TOPICS = {  # in the order shown
    "flaky": "flaky pass",
    "declined": "declined finding",
    "undeclared": "undeclared edits",
    "tests": "changed tests",
    "model": "a model's word",
}


@dataclass(frozen=True)
class Doubt:
    topic: str
    node: str  # empty for the plan's requirements
    text: str


def in_order(doubts: Sequence[Doubt]) -> list[Doubt]:
    return sorted(doubts, key=lambda doubt: list(TOPICS).index(doubt.topic))


def is_flaky(flag: str) -> bool:
    return bool(re.match(r"`\w+` is flaky", flag))


def doubts_about(id: str, record: NodeState, history: Sequence[Entry] = ()) -> Iterator[Doubt]:
    yield from (Doubt("flaky", id, flag) for flag in record.flags if is_flaky(flag))
    for finding in record.findings:
        if finding.status == "declined":
            yield Doubt("declined", id, f"declined {finding} ({finding.reply})")
    if undeclared := ", ".join(record.undeclared_edits):
        yield Doubt("undeclared", id, f"edits outside its declared files: {undeclared}")
    tests = [entry.items for entry in history if entry.kind == "tests"]
    if record.patch and tests and tests[-1]:
        yield Doubt("tests", id, f"changes existing tests: {listed(tests[-1])}")
    for claim in _vouched_for(record, history):
        yield Doubt("model", id, f"only a model vouched for {claim}")


def doubts_about_requirements(state: State) -> Iterator[Doubt]:
    for id, each in state.requirements.items():
        if each.status == "met" and not each.check:
            yield Doubt("model", "", f"only a model vouched for the requirement {id}: {each.text}")


def _vouched_for(record: NodeState, history: Sequence[Entry]) -> Iterator[str]:
    """The record says which verdicts stand, and the history what they were about."""
    rulings = {ruling.id: ruling for entry in history for ruling in entry.rulings}
    for verdict in (each for each in record.verdicts if each.passed):
        because = f" ({one_line(verdict.reason)})" if verdict.reason else ""
        if ruling := rulings.get(verdict.id):
            if ruling.by == "model":
                yield f"this: {ruling.text}{because}"
        elif because and not (verdict.by_judge or record.evidence.approved):
            yield f"one of its criteria{because}"  # a command that passes gives no reason
