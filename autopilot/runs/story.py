"""The steps of a PR or task as a person reads them: numbered, named and linked to their causes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from autopilot.core.history import BY_AUTHORS, Entry, Kind
from autopilot.core.state import NodeState
from autopilot.core.text import counted
from autopilot.runs.history import History
from autopilot.runs.report import Overview

NOT_RECORDED = (
    "Some of its steps were taken by an earlier release or on another machine. "
    "Those are pieced together from its state, with no order, times or diffs."
)

_WORDS: dict[Kind, tuple[str, str]] = {  # the title, and the tone of its mark
    "vetted": ("Vetted", "merged"),
    "implemented": ("Implemented", "working"),
    "repaired": ("Repaired", "working"),
    "worked": ("Worked on", "working"),
    "adopted": ("Took in edits from outside", "working"),
    "committed": ("Changed by `fix`, a hook or a generator", "working"),
    "rebased": ("Moved onto the base at", "skipped"),
    "passed": ("Checks passed", "merged"),
    "flaky": ("Passed only at the second try", "person"),
    "failed": ("Failed", "blocked"),
    "reviewed": ("Review passed", "merged"),
    "commented": ("Comments on the forge", "skipped"),
    "assessed": ("Tried the requirements", "merged"),
    "opened": ("Opened as", "skipped"),
    "cleared": ("Nothing on the forge holds it back", "merged"),
    "asked": ("The agent asked", "person"),
    "answered": ("A person answered", "person"),
    "note": ("A person's note", "person"),
    "approved": ("A person approved", "merged"),
    "rejected": ("A person rejected it", "blocked"),
    "retried": ("Sent back", "person"),
    "parked": ("Stopped for a person", "person"),
    "escalated": ("Escalated, since it would block", "waiting"),
    "stuck": ("Handed to the planner", "waiting"),
    "amended": ("Amended", "waiting"),
    "blocked": ("Blocked", "blocked"),
    "skipped": ("Skipped", "skipped"),
    "reverted": ("Reverted", "skipped"),
    "merged": ("Merged", "merged"),
}
_IN_TITLE = ("rebased", "opened", "merged")  # their text is a commit or a number
_EDITS = (*BY_AUTHORS, "adopted", "committed")
_REVIEWS = ("reviewed", "commented")


@dataclass
class StoryStep:
    number: int
    entry: Entry
    title: str
    tone: str
    causes: list["StoryStep"] = field(default_factory=list)

    @property
    def who(self) -> str:
        by = "judged by" if self.entry.kind in ("passed", "failed") else "by"
        return f"{by} {', '.join(self.entry.by)}" if self.entry.by else ""

    @property
    def text(self) -> str:
        return "" if self.entry.kind in _IN_TITLE else self.entry.text


@dataclass(frozen=True)
class Story:
    steps: list[StoryStep]
    complete: bool  # False: see NOT_RECORDED


def story_of(overview: Overview, id: str) -> Story:
    record, history = overview.record(id), overview.history(id)
    entries = list(history.entries())
    complete = record.head is None or any(entry.kind == "begun" for entry in entries)
    if not complete:
        known = {entry.text.strip() for entry in entries}
        entries[:0] = [each for each in _pieced_together(record) if each.text not in known - {""}]
    steps: list[StoryStep] = []
    for entry in entries:
        if entry.kind in _WORDS and not _says_nothing_new(entry, steps, history):
            title, tone = _title_and_tone(entry, overview)
            steps.append(StoryStep(len(steps) + 1, entry, title, tone, _causes(entry, steps)))
    return Story(steps, complete)


def _title_and_tone(entry: Entry, overview: Overview) -> tuple[str, str]:
    title, tone = _WORDS[entry.kind]
    if entry.kind == "merged":
        return " as ".join(filter(None, (overview.word("merged").capitalize(), entry.text))), tone
    if entry.kind in _IN_TITLE:
        return f"{title} {entry.text}", tone
    if entry.kind == "assessed" and not all(each.passed for each in entry.rulings):
        return title, "blocked"
    if entry.draft:
        return "Edits kept off the branch", "waiting"
    if entry.kind == "vetted" and any(each.severity == "blocker" for each in entry.findings):
        return "Vetting refused it", "blocked"
    if entry.kind in _REVIEWS and (found := _problems(entry)):
        who = "Review" if entry.kind == "reviewed" else "Review on the forge"
        return f"{who} found {counted(found, 'problem')}", "blocked"
    if entry.kind in _EDITS and entry.seq is not None and not entry.diff:
        return "The agent changed no file", "skipped"
    return title, tone


def _problems(review: Entry) -> int:
    unmet = sum(not each.passed for each in review.rulings)
    return unmet + sum(each.blocks_merge for each in review.findings)


def _says_nothing_new(entry: Entry, earlier: Sequence[StoryStep], history: History) -> bool:
    if entry.kind in ("adopted", "committed"):
        return entry.diff is not None and history.is_empty(entry.diff)
    since = _since_latest(earlier, (*_EDITS, "rebased", "failed", "retried", "amended"))
    if entry.kind == "flaky":  # a pass that is remembered brings its first failure along
        return any(step.entry.text == entry.text for step in since)
    if entry.kind != "passed":
        return False
    return all(any(each in step.entry.rulings for step in since) for each in entry.rulings)


def _causes(entry: Entry, earlier: Sequence[StoryStep]) -> list[StoryStep]:
    """A step that was cut short has the same cause as the one that carries on from it."""
    possible = [
        step
        for step in earlier
        if step.entry.kind in entry.caused_by
        and (step.entry.kind not in _REVIEWS or _problems(step.entry))
    ]
    recent = {step.number for step in _since_latest(earlier, _EDITS)}
    return [step for step in possible if step.number in recent] or possible[-1:]


def _since_latest(steps: Sequence[StoryStep], kinds: Sequence[str]) -> Sequence[StoryStep]:
    return steps[max((step.number for step in steps if step.entry.kind in kinds), default=0) :]


def _pieced_together(record: NodeState) -> Iterator[Entry]:
    if record.implemented:
        summary = record.handoff.summary if record.handoff else ""
        yield Entry(kind="implemented", by=record.authors, text=summary)
    for question in record.answered:
        yield Entry(kind="asked", text=question.text)
        yield Entry(kind="answered", text=question.answer or "The agent is to decide.")
    if record.note:
        yield Entry(kind="note", text=record.note)
    for revision in record.revisions:
        yield Entry(kind="repaired", text=revision.summary, cause=revision.cause)
