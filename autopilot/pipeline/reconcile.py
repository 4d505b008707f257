"""Once, at the start of a run: checks the saved state against git, the forge and the plan."""

from contextlib import suppress

from autopilot.core import outcomes as o
from autopilot.core.criteria import digest
from autopilot.core.stops import Halt
from autopilot.engine.step_context import StepContext
from autopilot.pipeline.publish import ended_by_person
from autopilot.pipeline.stack_merged_by_hand import merged_with_its_stack


async def reconcile(ctx: StepContext) -> list[o.Outcome]:
    record = ctx.record
    if record.head is None or record.status == "merged" or record.missing:
        return []
    outcomes: list[o.Outcome] = []
    if record.criteria_digest and record.criteria_digest != digest(ctx.criteria):
        outcomes.append(o.Voided())
    if record.left_open:  # people have had time to push and to comment
        outcomes.append(o.Cleared(holds=False))
    if record.draft and not await ctx.repo.resolve(record.draft.commit):
        outcomes.append(o.DraftSaved(None))
    with suppress(Halt):  # the PR's own steps will meet the outage, and wait it out
        outcomes += await _against_the_forge(ctx)
    return outcomes


async def _against_the_forge(ctx: StepContext) -> list[o.Outcome]:
    record, forge = ctx.record, ctx.forge
    if not record.claimed and (merged := await merged_with_its_stack(ctx)):
        return merged
    outcomes: list[o.Outcome] = []
    numbered_here = record.number and not forge.hosted and not record.claimed
    if numbered_here and not await forge.find(ctx.node.branch):
        outcomes.append(o.Unpublished())  # a local PR does not travel with a clone
    elif record.published and forge.hosted and not (record.url or record.claimed):
        # It began on the local forge. On this one, its number is another PR's.
        outcomes += [o.Unpublished(), o.Pushed(None)]
    elif record.number and record.finished:
        pull = await forge.get_pull(record.number)
        if pull.state == "merged":
            return await ended_by_person(ctx, pull)
    if not await ctx.repo.resolve(ctx.head):
        await forge.tip(ctx.node.branch)
        if not await ctx.repo.resolve(ctx.head):
            outcomes.append(o.Lost())
    return outcomes
