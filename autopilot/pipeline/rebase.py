"""Moves a PR's work onto a newer base, or under commits that a person has pushed."""

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.state import Draft, Failure, Gate
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.pipeline.commits import commit_moved
from autopilot.pipeline.same_work import describe_move
from autopilot.pipeline.shared_merge import SharedMerge, merge_shared


async def rebase(ctx: StepContext, onto: Sha, gate: Gate = "check") -> list[o.Outcome]:
    """The head on top of `onto`, or a conflict to repair."""
    repo = ctx.repo
    combined = await merge_shared(ctx, ctx.head, onto, ctx.base)
    # A merge commit rewrites nobody's history. It will not do where the old base must drop out
    # (a parent PR that was squashed), or where the forge is to rebase the commits.
    linear = ctx.settings.merge.method == "rebase" or not await repo.is_ancestor(ctx.base, onto)
    parents = [onto] if linear and not ctx.node.adopt else [ctx.head, onto]
    if not combined.complete:
        return await in_conflict(ctx, combined, parents, onto, f"{ctx.target} ({onto[:8]})", gate)
    head = await commit_moved(ctx, combined.tree, parents)
    return [o.Rebased(await describe_move(ctx, onto, await ctx.pin(head)))]


async def on_top_of_pushed(ctx: StepContext) -> list[o.Outcome]:
    """The head's files in a commit that needs no force-push. Empty if the head needs none."""
    repo, pushed = ctx.repo, ctx.record.pushed
    if pushed is None or await repo.is_ancestor(pushed, ctx.head):
        return []
    parents = [pushed] if await repo.is_ancestor(ctx.base, pushed) else [pushed, ctx.base]
    head = await commit_moved(ctx, await repo.tree(ctx.head), parents)
    return [o.Rebased(await describe_move(ctx, ctx.base, await ctx.pin(head)))]


async def adopt(ctx: StepContext, ours: Sha, theirs: Sha) -> list[o.Outcome]:
    """Takes the branch as a person left it at `theirs`, with whatever of `ours` it lacks on top.

    The lease moves only with the head. After a conflict it stays, so that no push can overwrite
    their commits, whatever becomes of the repair.
    """
    repo, record = ctx.repo, ctx.record
    await ctx.pin(theirs)
    base = await base_under(ctx, theirs)
    if ours == record.pushed or await repo.is_ancestor(ours, theirs):
        return [o.Pushed(theirs), o.Adopted(await describe_change(repo, base, theirs))]

    fork, side = record.pushed, ours
    if fork and not await repo.contains(ours, fork):
        # Ours was rebased. A merge from further back would restore what either side removed.
        side = await repo.scratch_commit(await repo.tree(ours), fork)
    combined = await merge_shared(ctx, side, theirs, fork)
    parents = [theirs]
    if not await repo.is_ancestor(our_base := await base_under(ctx, ours), theirs):
        parents, base = [theirs, our_base], our_base
    if not combined.complete:
        return await in_conflict(
            ctx, combined, parents, base, "commits that a person pushed", "check"
        )
    head = await commit_moved(ctx, combined.tree, parents)
    return [o.Pushed(theirs), o.Adopted(await describe_change(repo, base, await ctx.pin(head)))]


async def base_under(ctx: StepContext, head: Sha) -> Sha:
    """What somebody else's head sits on. They may have merged or rebased since we last looked."""
    repo = ctx.repo
    parent = ctx.state.records.get(ctx.record.stacked_on or "")
    tip = parent.published if parent and not parent.settled else None
    common = await repo.merge_base(head, tip or await ctx.base_tip())
    if await repo.is_ancestor(ctx.base, head) and not await repo.is_ancestor(ctx.base, common):
        return ctx.base
    return common


async def in_conflict(
    ctx: StepContext, combined: SharedMerge, parents: list[Sha], base: Sha, other: str, gate: Gate
) -> list[o.Outcome]:
    """A draft, for an agent to settle what conflicts, and then for the shared files' commands."""
    commit = await ctx.pin(await ctx.repo.scratch_commit(combined.tree, *parents))
    summary = f"It conflicts with {other} in {', '.join(combined.conflicts)}"
    return [
        o.DraftSaved(Draft(commit=commit, parents=parents, base=base)),
        *combined.commands_due,
        *([Failure(kind="conflict", summary=summary, gate=gate)] if combined.conflicts else []),
    ]
