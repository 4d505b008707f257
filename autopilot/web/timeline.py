"""Turns a node's events into stretches of time: what it was doing, and why. Pure."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from autopilot.core.lifecycle import Step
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
    TaskStep.WORK: "agent",
    TaskStep.VERIFY: "checks",
}
_AFTERMATH = (Step.CLEAN_UP, Step.HAND_OVER)  # no event marks the end of these
_QUEUED = 10  # seconds from a step to its first job, beyond which it must have waited for a slot
_SILENCE = 60  # seconds after its last job, beyond which a step's run must have been stopped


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
            if span := _begun(event, step, cause):
                spans.append(span)
            cause = ""
    for span in spans:
        _settle_end(span, now, job_end)
    return spans


def _was_queued(span: Span) -> bool:
    begins_with_a_job = span.phase in ("agent", "checks", "review", "repair")
    return begins_with_a_job and not span.jobs and span.seconds > _QUEUED


def _begun(event: Event, step: str, cause: str) -> Span | None:
    match event.kind:
        case "step" | "job" if step not in _AFTERMATH:
            phase = _PHASE_OF.get(step, "git")
            jobs = [event] if event.job else []
            return Span(phase, step, event.at, event.at, cause, jobs, open=True)
        case "waiting":
            return Span("waiting", "waiting", event.at, event.at, event.text, open=True)
        case "person":
            return Span("person", "needs you", event.at, event.at, event.text, open=True)
    return None


def _settle_end(span: Span, now: float | None, job_end: Callable[[str], float | None]) -> None:
    """A run that is killed writes no event, and the hours until the next one were not work."""
    if span.open and now:
        span.end = max(span.end, now)
    elif span.open or span.seconds > _SILENCE:
        ends = [job_end(event.job) for event in span.jobs if event.job]
        last = max(filter(None, ends), default=None)
        if last and (span.open or span.end - last > _SILENCE):
            span.end = max(span.start, last)
        span.open = False
