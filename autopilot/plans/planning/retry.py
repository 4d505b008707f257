"""Runs and retries the jobs of planning, which belong to no run."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from autopilot.agents.invoker import AgentRequest
from autopilot.agents.schemas import Answer
from autopilot.core.base import Role, Sha
from autopilot.core.cost import Cost
from autopilot.core.stops import Stop
from autopilot.engine.context import RunContext
from autopilot.jobs.retry import with_retries

T = TypeVar("T")
A = TypeVar("A", bound=Answer)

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


async def ask_with_retries(
    ctx: RunContext,
    role: Role,
    commit: Sha,
    template: str,
    values: Mapping[str, object],
    form: type[A],
    task: str = "",
) -> tuple[str, A]:
    async def ask(job_id: str, last_error: str) -> tuple[str, A]:
        filled = {**values, "last_error": last_error}
        return await ctx.invoker.ask(
            AgentRequest(job_id, role, task, commit, template, filled), form
        )

    return await run_with_retries(ctx, role, ask)


def note_cost(ctx: RunContext) -> None:
    spent = ctx.dispatcher.ledger.book(NODE)
    if spent.cost_usd:
        cost = Cost(spent.cost_usd, spent.unpriced_jobs)
        ctx.journal.write("", "note", f"This round of planning cost {cost}")
