"""Runs the full `verify` on a PR that is held, before a person is told that it is ready."""

from autopilot.core import outcomes as o
from autopilot.core.criteria import combine
from autopilot.engine.step_context import StepContext
from autopilot.gates.verifier import repository_criteria, stand_in
from autopilot.pipeline.check import base_failure, failure_of
from autopilot.pipeline.pr_status import update_pr_status
from autopilot.pipeline.rebase import rebase


async def fails_in_full(ctx: StepContext) -> list[o.Outcome]:
    """Empty if its head passes. A person may merge it by hand, and then no queue tests it."""
    if not stand_in(ctx.settings):
        return []
    full = repository_criteria(ctx.settings)
    known = await ctx.verifier.passes(full, ctx.head)
    verdicts = await ctx.verifier.verify(full, ctx.gate_context())
    if combine(full, verdicts) == "advance":
        if not known:
            await ctx.state.update(ctx.id, [o.Judged(verdicts)])
            if ctx.forge.hosted:
                await update_pr_status(ctx)
        return []
    if base_error := await base_failure(ctx, verdicts, ctx.base):
        if (tip := await ctx.base_tip()) == ctx.base:
            raise base_error
        return await rebase(ctx, tip)  # somebody may have fixed the base
    return [failure_of(full, verdicts, "merge")]
