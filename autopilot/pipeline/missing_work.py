"""Looks again at what has merged, and asks a person about work that has left the base."""

from contextlib import AsyncExitStack

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.plan import PLAN_NODE, Plan
from autopilot.engine.step_context import StepContext
from autopilot.git.landed_work import LandedWork, whereabouts
from autopilot.pipeline.speculative_test import same_tree


async def mark_missing(ctx: StepContext, tip: Sha | None = None, *, locked: bool = False) -> bool:
    """Whether merged work was found to have left the base. Its record then says so.

    `tip` is the base as just read. `locked`: the caller holds the merge lock.
    """
    if not isinstance(ctx.graph, Plan) or await _is_as_last_seen(ctx, tip):
        return False
    async with AsyncExitStack() as stack:
        if not locked:  # it may be a merge of ours that has just moved the base
            await stack.enter_async_context(ctx.merge_lock)
        # In this order, or a PR that merges in between would seem to be missing.
        merged, works, tip = _landed(ctx), _works(ctx), await ctx.base_tip()
        if await _is_as_last_seen(ctx, tip):
            return False
        seen = ctx.seen_on_base
        since = seen.tip if seen.commits.issuperset(w.commit for w in works.values()) else None
        found = await whereabouts(ctx.repo, works, tip, since=since)
        # The losses first: once a rewritten commit is recorded, it is no longer looked into.
        for id in sorted(merged.keys() & ctx.state.records.keys(), key=lambda id: bool(found[id])):
            if (commit := found[id]) is None:
                await _void_acceptance(ctx)
                await ctx.state.update(id, [o.Missing()])
            elif commit != works[id].commit:
                await ctx.state.update(
                    id, [o.Merged(commit, ctx.state.records[id].landed_untested)]
                )
        seen.tip, seen.commits = tip, set(filter(None, found.values()))
    return not all(found[id] for id in merged)


def note_merge(ctx: StepContext, merged: o.Merged) -> None:
    """A tree that landed as tested is the base that was just looked at, and this PR."""
    if not merged.landed_untested:
        ctx.seen_on_base.tip = merged.commit
        ctx.seen_on_base.commits.add(merged.commit)


async def settle(ctx: StepContext) -> list[o.Outcome]:
    """The step of a PR whose work is missing: it is back, or done again, or done without."""
    works, tip, base = _works(ctx), await ctx.base_tip(), ctx.base_branch
    work = works[ctx.id]
    found = await whereabouts(ctx.repo, works, tip, since=None)
    if commit := found[ctx.id]:
        return [o.Merged(commit, landed_untested=True)]
    if ctx.record.reopened:
        return [o.StartedOver(), o.Flagged(f"it was done again, after it had left {base}")]
    question = (
        f"{ctx.id} merged as {work.commit[:8]}, but its work is no longer on {base}. Put it back "
        f"and resume, or have it done again with `autopilot retry {ctx.run.handle} {ctx.id}`. "
        "If that was meant, approve to go on without it"
    )
    ctx.approval("missing", question, "")
    return [
        o.Skipped(why=f"it was taken off {base}, and the plan goes on without it", excused=True)
    ]


def _landed(ctx: StepContext) -> dict[str, Sha]:
    """Not what is being reverted, which is meant to leave."""
    records = ((id, record) for id, record in ctx.state.records.items() if not record.reverting)
    return {id: r.landed for id, r in records if r.status == "merged" and r.landed}


async def _is_as_last_seen(ctx: StepContext, tip: Sha | None) -> bool:
    seen, landed = ctx.seen_on_base, _landed(ctx)
    if not landed:
        return True
    if not (seen.tip and seen.commits.issuperset(landed.values())):
        return False
    return await same_tree(ctx, seen.tip, tip or await ctx.base_tip())


def _works(ctx: StepContext) -> dict[str, LandedWork]:
    """What is missing too, since it may be back, and account for what it replaced."""
    return {
        id: LandedWork(r.landed, r.base, r.head, ctx.graph.trailer(id), lost=r.missing)
        for id, r in ctx.state.records.items()
        if r.landed and (r.status == "merged" or r.missing)
    }


async def _void_acceptance(ctx: StepContext) -> None:
    record = ctx.state.store.state.plan
    if record and record.acceptance and record is ctx.state.records.get(PLAN_NODE):
        stale = record.acceptance.model_copy(update={"plan_digest": ""})
        await ctx.state.update(PLAN_NODE, [o.Assessed(stale)])
