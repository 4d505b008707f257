"""Puts the head on the forge, and follows what people do to the PR there."""

import asyncio
import time
from contextlib import nullcontext

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import (
    BranchMoved,
    NewPullRequest,
    Pull,
    PushRejected,
)
from autopilot.pipeline import pr_description, refusals
from autopilot.pipeline.early_start import leave_private_merge
from autopilot.pipeline.foreign_pull import refuse_foreign_pull
from autopilot.pipeline.rebase import adopt, on_top_of_pushed, rebase
from autopilot.pipeline.stack_merged_by_hand import merged_with_its_stack

_PAUSES_FOR_GIT = (0.25, 0.5, 1, 2)  # after a merge, git may lag behind the API


async def publish(ctx: StepContext) -> list[o.Outcome]:
    record, forge, options = ctx.record, ctx.forge, ctx.settings.pr
    if record.number and record.published:
        pull = await forge.get_pull(record.number)
        if ended := await ended_by_person(ctx, pull):
            return ended
        await check_target(ctx, pull)  # before the push, since the target decides what CI runs
    else:
        await refuse_foreign_pull(ctx)
    if ctx.node.adopt and (on_top := await on_top_of_pushed(ctx)):
        return on_top
    if first := await refusals.without_refused_commits(ctx) or await refusals.of_pre_push(ctx):
        return first
    try:
        await forge.push(ctx.node.branch, ctx.head, lease=record.pushed)
    except BranchMoved:
        theirs = await forge.tip(ctx.node.branch)
        return await _handle_moved_branch(ctx, theirs) if theirs else [o.Pushed(None)]
    except PushRejected as rejection:
        return await refusals.of_server(ctx, str(rejection))
    if ctx.node.adopt:  # its title, description, labels and reviewers are its author's
        return [o.Published(ctx.number, record.url)]
    body = await pr_description.text(ctx) if forge.hosted else ""
    async with ctx.branch_locks[ctx.target] if record.stacked_on else nullcontext():
        pull = await forge.publish(
            NewPullRequest(
                ctx.node.branch,
                ctx.target,
                ctx.title,
                body,
                options.reviewers,
                options.labels,
                options.draft,
                record.base,
            )
        )
    # A person may have merged it after a run that died before it had saved the number.
    return [o.Published(pull.number, pull.url), *await ended_by_person(ctx, pull)]


async def restack(ctx: StepContext) -> list[o.Outcome]:
    """Follows a parent that has changed or merged, with whatever people did to this PR first."""
    if merged := await merged_with_its_stack(ctx):
        return merged
    if ctx.record.published:
        pull = await ctx.forge.get_pull(ctx.number)
        if changed := await changed_by_person(ctx, pull):
            return changed
    if ctx.record.started_early_on:
        return await leave_private_merge(ctx)
    parent = ctx.state.store.state.prs[ctx.record.stacked_on or ""]
    if parent.settled:
        return await _unstack(ctx, parent.landed)
    return await rebase(ctx, parent.published) if parent.published else []


async def _unstack(ctx: StepContext, landed: Sha | None) -> list[o.Outcome]:
    tip = await ctx.base_tip()
    if tip == ctx.base and ctx.head != ctx.record.published:  # a repair has moved it
        return [o.Unstacked()]
    moved = await rebase(ctx, tip)
    # After a conflict the head is still on the parent's commits, and the draft may yet be dropped.
    has_left = all(isinstance(each, o.Rebased) for each in moved)
    # A person who has merged the base into it would otherwise be handed that conflict for ever.
    has_left |= bool(landed and await ctx.repo.contains(ctx.head, landed))
    return [o.Unstacked(), *moved] if has_left else moved


async def changed_by_person(ctx: StepContext, pull: Pull) -> list[o.Outcome]:
    """What follows if somebody has merged or closed the PR, or pushed to it. Empty if not."""
    if ended := await ended_by_person(ctx, pull):
        return ended
    await check_target(ctx, pull)
    if pull.head == ctx.record.pushed:
        return []
    theirs = await ctx.forge.tip(ctx.node.branch)  # the forge's view of a PR lags behind a push
    return await _handle_moved_branch(ctx, theirs) if theirs and theirs != ctx.record.pushed else []


async def ended_by_person(ctx: StepContext, pull: Pull) -> list[o.Outcome]:
    if pull.state == "closed":
        way_on = "then `retry`" if ctx.node.adopt else "or `retry` for a new one"
        raise Halt("blocked", f"#{pull.number} was closed without merging. Reopen it, {way_on}")
    if pull.state == "merged":
        # The branch is deleted only if it holds no more than what merged.
        merged = await confirm_merged(ctx, pull.landed, tested=ctx.record.merging)
        return [o.Pushed(pull.head), merged]
    return []


async def confirm_merged(ctx: StepContext, commit: Sha | None, tested: Sha | None) -> o.Merged:
    """Merged means seen on the base branch, whatever the forge says."""
    record, repo = ctx.record, ctx.repo
    for pause in (*(_PAUSES_FOR_GIT if commit and tested else ()), 0):
        tip = await ctx.base_tip()
        if commit and await repo.contains(tip, commit):
            return o.Merged(commit, landed_untested=await repo.tree(commit) != tested)
        await asyncio.sleep(min(pause, ctx.settings.forge.poll))
    if record.patch and await repo.resolve(ctx.head):
        # Merged into its parent's branch, it reaches the base inside the parent's commit.
        combined = await repo.merge_tree(ctx.head, tip, since=ctx.base)
        if combined.tree == await repo.tree(tip) and not combined.conflicts:
            return o.Merged(tip, landed_untested=True)
    shown = (commit or record.head or "")[:8] or "its work"
    reason = f"its PR is merged, but {shown} is not on {ctx.base_branch}"
    if tested and not (record.waiting_since or record.asked):  # git may lag behind the API
        raise Halt("wait", reason, until=time.time() + ctx.settings.forge.poll)
    raise Halt("person", f"{reason}. Bring it there, then resume")


async def check_target(ctx: StepContext, pull: Pull) -> None:
    """Leaves a parent that has merged, or a branch that is gone. Any other target is a person's."""
    base = ctx.base_branch
    if pull.target in (ctx.target, base):
        return
    if ctx.node.adopt:
        reason = f"#{pull.number} now targets {pull.target}, not {base}"
        raise Halt("person", f"{reason}. To follow it there, adopt it again")
    parents = {ctx.graph.nodes[id].branch for id in ctx.node.depends_on}
    if pull.target not in parents and await ctx.forge.tip(pull.target):
        reason = f"#{pull.number} now targets {pull.target}"
        raise Halt("person", f"{reason}. Point it at {ctx.target} again, or merge it")
    await ctx.forge.retarget(pull.number, ctx.target)


async def _handle_moved_branch(ctx: StepContext, theirs: Sha) -> list[o.Outcome]:
    """The branch is not where we left it."""
    is_ancestor, head, pushed = ctx.repo.is_ancestor, ctx.head, ctx.record.pushed
    rewound = pushed and await ctx.repo.contains(head, pushed) and await is_ancestor(theirs, pushed)
    # Our own push, which a crash kept unsaved; or a repair has settled the conflict with theirs.
    if not rewound and (theirs in ctx.record.equivalent_heads or await is_ancestor(theirs, head)):
        return [o.Pushed(theirs)]
    return await adopt(ctx, head, theirs)
