"""Begins a PR on a private merge of its unmerged dependencies, and later takes it off again.

Only its own work is carried off that merge, so nothing of a parent can land through it.
"""

from collections.abc import Mapping

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.scheduling import Work, stack_tip, unmerged
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.git.diff_text import diff_text
from autopilot.pipeline.rebase import base_under, rebase
from autopilot.pipeline.shared_merge import merge_shared


async def private_merge(ctx: StepContext, works: Mapping[str, Work], tip: Sha) -> Sha | None:
    """The base with the work of each on top, in order. None if they conflict."""
    for id, (base, head) in works.items():
        combined = await merge_shared(ctx, head, tip, base)
        if not combined.complete:
            paths = listed([*combined.conflicts, *combined.to_regenerate])
            why = f"it cannot start early, since {id} conflicts with what else it needs in {paths}"
            ctx.journal.write(ctx.id, "note", why)
            return None
        message = f"Take in {id}, which has not merged yet"
        tip = await ctx.repo.scratch_commit(combined.tree, tip, head, message=message)
    ctx.journal.write(ctx.id, "note", f"it starts early, on the work of {listed(list(works))}")
    return await ctx.pin(tip)


async def leave_private_merge(ctx: StepContext) -> list[o.Outcome]:
    """Onto the base, or onto the one parent that is left."""
    parent = ctx.state.workflow.stack_parent(ctx.id)
    if not parent and unmerged(ctx.pr, ctx.state.records):
        return []
    onto = stack_tip(ctx.state.records[parent]) if parent else None
    onto = onto or await ctx.base_tip()
    moved = [] if onto == ctx.base else await rebase(ctx, onto)
    # After a conflict the head is still on the private merge, and the draft may yet be dropped.
    has_left = all(isinstance(each, o.Rebased) for each in moved)
    return [o.CaughtUp(parent), *moved, *([o.StartedEarly(())] if has_left else [])]


async def require_own_work(ctx: StepContext, head: Sha, unsaved: Sha | None = None) -> None:
    """Of a person's `head`. After a rebase or a merge, only they can tell whose work is whose."""
    repo, parents = ctx.repo, ctx.record.started_early_on
    if not parents or head == ctx.head:
        return
    merges = await repo.git("rev-list", "--merges", head, "--not", ctx.head)
    if merges or not await repo.is_ancestor(ctx.base, head):
        question = (
            f"it was rebased or merged by hand, so it may now hold work of {listed(parents)}. "
            "Approve to take this diff as its own, or put only your own commits "
            f"on {ctx.head[:12]} and resume"
        )
        diff = await diff_text(repo, await base_under(ctx, head), unsaved or head)
        ctx.approval(f"own work at {unsaved or head}", question, diff)
