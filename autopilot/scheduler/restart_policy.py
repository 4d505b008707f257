"""When a run that has stopped is started again. Pure."""

from dataclasses import dataclass
from typing import Literal

from autopilot.runs.spec import Ending
from autopilot.scheduler.launches import Launch

Why = Literal["interrupted", "answered", "parked", "another look"]

_BACK_OFF = (0, 2, 10, 60, 300, 900, 3600)  # seconds, after each failure in a row
_LOOKS = (30, 60, 120, 300, 600, 900)  # seconds, before each look at a parked run
_HEALTHY = 600  # a run that lasted this long before it died is in no crash loop
_TOLERATED = 3
_BAD_INPUT = 2


@dataclass(frozen=True)
class Stopped:
    """What is known of a run that no process is running."""

    ending: Ending
    written_at: float  # when its run.json last changed
    answered_at: float = 0  # the latest reply to one of its items
    launch: Launch | None = None  # the latest of ours

    @property
    def ours(self) -> Launch | None:
        """That launch, unless somebody has run or steered the run since."""
        launch = self.launch
        return launch if launch and self.written_at <= (launch.ended_at or 0) else None


@dataclass(frozen=True)
class Resume:
    why: Why
    at: float = 0


def next_resume(run: Stopped) -> Resume | None:
    ours, over = run.ours, run.ending in ("done", "blocked")
    if run.ending == "cancelled" or (ours and ours.given_up):
        return None
    if run.answered_at > (ours.started_at if ours else run.written_at):
        return Resume("answered")
    if ours and ours.failures:
        return Resume("interrupted", retry_at(ours))
    if over:
        return None
    if run.ending == "unfinished":
        return Resume("interrupted")
    if ours is None:
        return Resume("parked")
    return Resume("another look", (ours.ended_at or 0) + _step(_LOOKS, ours.looks))


def retry_at(launch: Launch | None) -> float:
    if launch is None or not launch.failures:
        return 0
    return (launch.ended_at or 0) + _step(_BACK_OFF, launch.failures - 1)


def closed(launch: Launch, status: int | None, ended_at: float, *, failed: bool) -> Launch:
    earlier = launch.failures if ended_at - launch.started_at < _HEALTHY else 0
    failures = earlier + 1 if failed else 0
    if failed and status == _BAD_INPUT:  # that does not mend itself in seconds
        failures = max(failures, _TOLERATED)
    return launch.model_copy(update={"status": status, "ended_at": ended_at, "failures": failures})


def needs_a_person(launch: Launch) -> bool:
    return launch.failures >= _TOLERATED


def _step(steps: tuple[int, ...], number: int) -> int:
    return steps[min(number, len(steps) - 1)]
