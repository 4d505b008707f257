"""When a run that has stopped is started again. Pure."""

from typing import Literal

from autopilot.core.retry import backoff
from autopilot.runs.run_spec import Ending
from autopilot.scheduler.launch import Launch

Why = Literal["interrupted", "answered", "parked", "poll"]

BAD_INPUT = 2  # the exit status
_FAILURES_BEFORE_NOTICE = 3
_HEALTHY = 600  # seconds. A run that lasted this long before it died is not in a crash loop


def next_restart(
    ending: Ending, written_at: float, answered_at: float = 0, launch: Launch | None = None
) -> tuple[Why, float] | None:
    """Why and when, given the times of its run.json and latest answer, and its latest launch."""
    if launch and written_at > (launch.ended_at or 0):
        launch = None  # somebody has run or changed the run since
    if ending == "cancelled" or (launch and launch.given_up):
        return None
    if answered_at > (launch.started_at if launch else written_at):
        return "answered", 0
    if ending == "unfinished" or (launch and launch.failures):
        return "interrupted", retry_at(launch)
    if ending != "parked":
        return None
    if launch is None:
        return "parked", 0
    return "poll", (launch.ended_at or 0) + backoff(launch.polls, first=30, longest=900)


def retry_at(launch: Launch | None) -> float:
    """The first failure is retried at once."""
    if launch is None or not launch.failures:
        return 0
    wait = backoff(launch.failures - 2, first=2, longest=3600) if launch.failures > 1 else 0
    return (launch.ended_at or 0) + wait


def closed(launch: Launch, status: int | None, ended_at: float, *, failed: bool) -> Launch:
    earlier = launch.failures if ended_at - launch.started_at < _HEALTHY else 0
    failures = earlier + 1 if failed else 0
    if failed and status == BAD_INPUT:  # a quick retry will not fix that
        failures = max(failures, _FAILURES_BEFORE_NOTICE)
    return launch.model_copy(update={"status": status, "ended_at": ended_at, "failures": failures})


def needs_a_person(launch: Launch) -> bool:
    return launch.failures >= _FAILURES_BEFORE_NOTICE
