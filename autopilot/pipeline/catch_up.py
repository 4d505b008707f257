"""Brings the work of an amended PR to the base against which its new spec was written."""

from autopilot.core import outcomes as o
from autopilot.core.scheduling import stack_tip, unmerged
from autopilot.core.state import Draft
from autopilot.engine.step_context import StepContext
from autopilot.pipeline.publish import changed_by_person
from autopilot.pipeline.rebase import in_conflict
from autopilot.pipeline.shared_merge import merge_shared


async def catch_up(ctx: StepContext) -> list[o.Outcome]:
    """As a draft, since an agent comes next, and unfinished edits may be among that work."""
    record, repo, start = ctx.record, ctx.repo, ctx.starting_point
    if record.published and record.stacked_on not in (None, *ctx.node.depends_on):
        await ctx.forge.retarget(ctx.number, ctx.base_branch)
    pull = await ctx.forge.get_pull(ctx.number) if record.published else None
    if pull and (changed := await changed_by_person(ctx, pull)):
        return changed
    parent = ctx.state.workflow.stack_parent(ctx.id)
    if not parent and unmerged(ctx.pr, ctx.state.records):
        return [o.Postponed()]
    onto = (stack_tip(ctx.state.records[parent]) if parent else None) or await ctx.base_tip()
    caught_up: list[o.Outcome] = [o.CaughtUp(parent)]
    if not (record.patch or record.draft):
        return [o.Prepared(onto, parent, record.pushed), *caught_up]
    if record.stacked_on and not parent and onto != ctx.base:
        # The head is still on that PR's commits, and the draft may yet be dropped.
        caught_up.append(o.StartedEarly((record.stacked_on,)))
    if onto == start.base:
        return caught_up
    combined = await merge_shared(ctx, start.commit, onto, start.base)
    linear = ctx.settings.merge.method == "rebase" or not await repo.is_ancestor(start.base, onto)
    parents = [*([] if linear else [p for p in start.parents if p != start.base]), onto]
    if not combined.complete:
        other = f"{ctx.base_branch} ({onto[:8]})"
        return [*caught_up, *await in_conflict(ctx, combined, parents, onto, other, "check")]
    commit = await ctx.pin(await repo.scratch_commit(combined.tree, *parents))
    return [*caught_up, o.DraftSaved(Draft(commit=commit, parents=parents, base=onto))]
