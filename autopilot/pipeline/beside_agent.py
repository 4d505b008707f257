"""Publishes a PR and updates its statuses while its agent works, so that neither waits."""

import asyncio
from contextlib import suppress

from autopilot.core import outcomes as o
from autopilot.core.stops import Halt
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import StepFunction
from autopilot.pipeline import commits
from autopilot.pipeline.pr_status import update_pr_status
from autopilot.pipeline.publish import publish


def with_forge_update(step: StepFunction, *, publishes: bool = False) -> StepFunction:
    async def both(ctx: StepContext) -> list[o.Outcome]:
        # Such a hook often refuses a push, and the review would be paid for in vain.
        hooked = publishes and await commits.rules(ctx).has_hook("pre-push")
        if hooked and (instead := await _publish(ctx)):
            return instead
        working = asyncio.ensure_future(step(ctx))
        try:
            if publishes and (instead := await _publish(ctx)):
                return instead
            return [*await _update_status(ctx), *await working]
        finally:
            working.cancel()  # its job is left to the driver, like any that a step did not finish
            await asyncio.gather(working, return_exceptions=True)

    return both


async def _publish(ctx: StepContext) -> list[o.Outcome]:
    """Empty if it is published. Anything else, such as a person's push, replaces the review."""
    if ctx.record.published == ctx.head:
        return []
    outcomes = await publish(ctx)
    if [type(each) for each in outcomes] != [o.Published]:
        return outcomes
    await ctx.state.update(ctx.id, outcomes)  # now, for its stacked PRs and its hooks
    await ctx.state.listener.between_steps(ctx.id)
    return []


async def _update_status(ctx: StepContext) -> list[o.Outcome]:
    """A failure must not cost the agent's work. The update stays due, and gets a step later."""
    with suppress(Halt):
        if ctx.record.forge_stale and ctx.forge.hosted:
            return await update_pr_status(ctx)
    return []
