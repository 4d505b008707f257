"""Turns a node's events into spans of time, and places those on an axis. Pure."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from autopilot.core.lifecycle import Step
from autopilot.core.step_names import step_name
from autopilot.jobs.journal import Event
from autopilot.playbooks.lifecycle import TaskStep

PHASES = {
    "agent": "Agent",
    "checks": "Checks",
    "review": "Vetting, review",
    "repair": "Repair",
    "ci": "CI",
    "merge": "Merge",
    "git": "Git",
    "waiting": "Waiting",
    "person": "Waiting for you",
}
_PHASE_OF: dict[str, str] = {
    Step.VET: "review",
    Step.IMPLEMENT: "agent",
    Step.REPAIR: "repair",
    Step.CHECK: "checks",
    Step.RECHECK: "checks",
    Step.REVIEW: "review",
    Step.CI: "ci",
    Step.MERGE: "merge",
    Step.LEAVE_OPEN: "checks",
    TaskStep.WORK: "agent",
    TaskStep.VERIFY: "checks",
    # Of the plan's own node.
    "accept": "checks",
    "amend": "agent",
    "vet-amendment": "review",
}
_UNTIMED = (Step.CLEAN_UP, Step.HAND_OVER)  # no event marks the end of these
_QUEUED = 10  # seconds from a step to its first job, beyond which it must have waited for a slot
_SILENCE = 60  # seconds after its last job, beyond which a step's run must have been stopped

_DAY = 86400  # seconds
_SHORTEST_FOLD = 600
_FOLD_SHARE = 0.06  # of the working time: how long a folded gap is drawn
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, _DAY)
_TICKS = 7
_LABEL_ROOM = 11  # percent


@dataclass
class Span:
    phase: str
    name: str
    start: float
    end: float
    why: str = ""
    jobs: list[Event] = field(default_factory=list)
    open: bool = False  # it is still going on

    @property
    def idle(self) -> bool:
        return self.phase in ("waiting", "person")

    @property
    def seconds(self) -> float:
        return self.end - self.start


def spans_of(
    events: Iterable[Event], now: float | None, job_end: Callable[[str], float | None]
) -> list[Span]:
    """`now` is given if the node is at work or waiting at this moment."""
    spans: list[Span] = []
    step = cause = ""
    for event in events:
        if event.kind == "note":
            cause = event.text
            continue
        last = spans[-1] if spans and spans[-1].open else None
        if last:
            last.end = max(last.start, event.at)
        if event.kind == "step":
            step = event.text
            if step == Step.REPAIR and last and last.phase in ("review", "ci"):
                cause = cause or "to answer findings"  # a failure would have left a note
        if last and event.kind == "job" and not last.idle:
            if _was_queued(last):
                slot = Span("waiting", "waiting", last.start, event.at, "for a free slot")
                spans.insert(-1, slot)
                last.start = event.at
            last.jobs.append(event)
        elif last and event.kind == "waiting" and last.phase == "ci":
            last.why = event.text
        elif not (last and last.phase == "person" and event.text == Step.HAND_OVER):
            if last:
                last.open = False
            if span := _new_span(event, step, cause):
                spans.append(span)
            cause = ""
    for span in spans:
        _correct_end(span, now, job_end)
    return spans


def _was_queued(span: Span) -> bool:
    begins_with_a_job = span.phase in ("agent", "checks", "review", "repair")
    return begins_with_a_job and not span.jobs and span.seconds > _QUEUED


def _new_span(event: Event, step: str, cause: str) -> Span | None:
    match event.kind:
        case "step" | "job" if step not in _UNTIMED:
            phase = _PHASE_OF.get(step, "git")
            jobs = [event] if event.job else []
            return Span(phase, step_name(step), event.at, event.at, cause, jobs, open=True)
        case "waiting":
            return Span("waiting", "waiting", event.at, event.at, event.text, open=True)
        case "person":
            return Span("person", "needs you", event.at, event.at, event.text, open=True)
    return None


def _correct_end(span: Span, now: float | None, job_end: Callable[[str], float | None]) -> None:
    """A run that is killed writes no event, and the hours until the next one were not work."""
    if span.open and now:
        span.end = max(span.end, now)
    elif span.open or span.seconds > _SILENCE:
        ends = [job_end(event.job) for event in span.jobs if event.job]
        last = max(filter(None, ends), default=None)
        if last and (span.open or span.end - last > _SILENCE):
            span.end = max(span.start, last)
        span.open = False


@dataclass(frozen=True)
class Axis:
    """Long idle gaps are folded, so that a night's wait does not squeeze an hour's work."""

    start: float
    end: float
    folds: Sequence[tuple[float, float]] = ()
    fold_seconds: float = 0

    @classmethod
    def over(cls, spans: Sequence[Span]) -> "Axis":
        start = reached = min((span.start for span in spans), default=0)
        end = max([start + 1, *(span.end for span in spans)])
        gaps = []
        for begins, ends in [*sorted((s.start, s.end) for s in spans if not s.idle), (end, end)]:
            if begins > reached:
                gaps.append((reached, begins))
            reached = max(reached, ends)
        working = max(end - start - sum(b - a for a, b in gaps), 1)
        folds = [(a, b) for a, b in gaps if b - a > max(_SHORTEST_FOLD, working / 2)]
        return cls(start, end, folds, working * _FOLD_SHARE)

    def at(self, moment: float) -> float:
        """In percent of its width."""
        return round(100 * self._drawn(moment) / self._drawn(self.end), 3)

    def width(self, start: float, end: float) -> float:
        return round(self.at(end) - self.at(start), 3)

    def ticks(self) -> list[tuple[float, str]]:
        """Round times of day, where there is room for them."""
        step = next((s for s in _STEPS if s * _TICKS >= self._drawn(self.end)), _STEPS[-1])
        pattern = "%H:%M:%S" if step < 60 else "%H:%M"
        if self.end - self.start > _DAY:
            pattern = "%a %H:%M"
        bounds = [self.start, *(moment for fold in self.folds for moment in fold), self.end]
        found: list[tuple[float, str]] = []
        for begins, ends in zip(bounds[::2], bounds[1::2], strict=True):
            first = int(begins) + -(int(begins) + time.localtime(begins).tm_gmtoff) % step
            for moment in range(first, int(ends) + 1, step):
                place, free = self.at(moment), found[-1][0] + _LABEL_ROOM if found else 0
                if free <= place <= 100 - _LABEL_ROOM:
                    found.append((place, time.strftime(pattern, time.localtime(moment))))
        return found

    def _drawn(self, moment: float) -> float:
        hidden = sum(
            (min(moment, ends) - begins) * (1 - self.fold_seconds / (ends - begins))
            for begins, ends in self.folds
            if moment > begins
        )
        return moment - self.start - hidden
