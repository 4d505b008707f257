"""Runs and retries the jobs of planning, which belong to no run."""

import itertools
from collections.abc import Awaitable, Callable
from typing import TypeVar

from autopilot.core.stops import Stop
from autopilot.engine.context import RunContext
from autopilot.jobs.retry import with_retries

T = TypeVar("T")

NODE = "plan"  # in the id of every job that planning starts
_numbers = itertools.count(1)


async def run_with_retries(
    ctx: RunContext, name: str, work: Callable[[str, str], Awaitable[T]]
) -> T:
    """`work` gets a new job id, and the last try's error. Raises Halt: `person` or `blocked`."""
    last_error = ""

    def before_retry(stop: Stop) -> None:
        nonlocal last_error
        if stop.kind == "wait":
            ctx.journal.write("", "waiting", stop.reason)
        elif stop.kind == "retry":
            last_error = stop.reason
            ctx.journal.write("", "note", f"{stop.reason}; trying again")

    return await with_retries(
        lambda: work(ctx.dispatcher.job_id(NODE, f"{next(_numbers)}-{name}"), last_error),
        ctx.settings.limits.retry_policy,
        before_retry,
    )
