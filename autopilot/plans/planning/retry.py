"""Runs and retries the jobs of planning, which belong to no run."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from autopilot.agents.invoker import AgentRequest
from autopilot.agents.schemas import Answer
from autopilot.core.base import Role, Sha
from autopilot.core.retry import Tries
from autopilot.core.stops import Stop
from autopilot.engine.context import RunContext
from autopilot.jobs.retry import with_retries

T = TypeVar("T")
A = TypeVar("A", bound=Answer)

NODE = "plan"  # in the id of every job that planning starts
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Attempt:
    job_id: str
    last_error: str
    passed_over: tuple[str, ...]  # agents that kept failing


async def run_with_retries(
    ctx: RunContext, name: str, work: Callable[[Attempt], Awaitable[T]]
) -> T:
    """Raises Halt: `person` or `blocked`."""
    last_error, used = "", Tries()

    def before_retry(stop: Stop, tries: Tries) -> None:
        nonlocal last_error, used
        if stop.kind == "wait":
            ctx.journal.write("", "waiting", stop.reason)
        elif stop.kind == "retry":
            same_agent = tries.passed_over == used.passed_over
            then = "trying again" if same_agent else "the next agent takes over"
            ctx.journal.write("", "note", f"{stop.reason}; {then}")
            last_error, used = stop.reason if same_agent else "", tries

    def attempt() -> Awaitable[T]:
        job_id = ctx.dispatcher.job_id(NODE, f"{next(_numbers)}-{name}")
        return work(Attempt(job_id, last_error, used.passed_over))

    return await with_retries(attempt, ctx.settings.limits.retry_policy, before_retry)


async def ask_with_retries(
    ctx: RunContext,
    role: Role,
    commit: Sha,
    template: str,
    values: Mapping[str, object],
    form: type[A],
    task: str = "",
) -> tuple[str, A]:
    async def ask(attempt: Attempt) -> tuple[str, A]:
        filled = {**values, "last_error": attempt.last_error}
        request = AgentRequest(
            attempt.job_id, role, task, commit, template, filled, passed_over=attempt.passed_over
        )
        return await ctx.invoker.ask(request, form)

    return await run_with_retries(ctx, role, ask)


def note_cost(ctx: RunContext) -> None:
    cost = ctx.dispatcher.ledger.book(NODE).cost
    if cost.usd or cost.covered_usd:
        ctx.journal.write("", "note", f"This round of planning cost {cost}")
