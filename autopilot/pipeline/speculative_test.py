"""Tests a PR in the merge queue: on top of those ahead of it, and side by side with them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autopilot.core.base import Sha
from autopilot.core.criteria import Verdict, combine
from autopilot.core.flaky import flaky_passes
from autopilot.engine.merge_queue import QueueEntry
from autopilot.engine.step_context import StepContext
from autopilot.pipeline.pr_status import update_pr_status
from autopilot.pipeline.shared_merge import merge_shared

_IN_QUEUE = "its turn to merge"


@dataclass(frozen=True)
class SpeculativeResult:
    """The PR on top of `base`, and the results of its commands there."""

    base: Sha
    tree: Sha
    passed: bool
    verdicts: Sequence[Verdict] = ()  # none after a conflict
    rebase_first: bool = False  # only shared files conflict, which is settled on its branch


async def until_first(ctx: StepContext, entry: QueueEntry) -> None:
    with ctx.waiting() as awaiting:
        while ctx.merge_queue.ahead_of(entry):
            awaiting(_IN_QUEUE)
            entry.changed.clear()
            await entry.changed.wait()


async def test_in_queue(ctx: StepContext, entry: QueueEntry) -> SpeculativeResult:
    """Returns once those ahead have gone. A failure waits too, since it may be theirs."""
    while True:
        ctx.merge_queue.set_candidate(entry, None)
        base = await _base_to_test_on(ctx, entry)
        testing = asyncio.create_task(_try_on(ctx, entry, base))
        try:
            if await _base_holds(ctx, entry, base, testing):
                await _flag_flaky(ctx, tested := await testing)
                return tested
        finally:
            await _abandon(ctx, testing)


async def same_tree(ctx: StepContext, one: Sha, other: Sha) -> bool:
    return await ctx.repo.tree(one) == await ctx.repo.tree(other)


async def _base_to_test_on(ctx: StepContext, entry: QueueEntry) -> Sha:
    with ctx.waiting() as awaiting:
        while ahead := ctx.merge_queue.ahead_of(entry):
            if ahead.candidate:
                return ahead.candidate
            awaiting(_IN_QUEUE)
            entry.changed.clear()
            await entry.changed.wait()
    return await ctx.base_tip()


async def _try_on(ctx: StepContext, entry: QueueEntry, base: Sha) -> SpeculativeResult:
    queue = ctx.merge_queue
    combined = await merge_shared(ctx, ctx.head, base, ctx.base)
    if combined.conflicts:
        queue.set_candidate(entry, base)  # those behind go on without it
        return SpeculativeResult(base, combined.tree, passed=False)
    if combined.to_regenerate:  # its tree is not known until then, so those behind wait
        return SpeculativeResult(base, combined.tree, passed=False, rebase_first=True)
    candidate = await ctx.repo.scratch_commit(combined.tree, base)
    queue.set_candidate(entry, candidate)
    gate = replace(ctx.gate_context(candidate), refs=ctx.refs_on(ctx.node.branch, base))
    verdicts = await ctx.verifier.verify(ctx.commands, gate)
    if combine(ctx.commands, verdicts) != "advance":
        queue.set_candidate(entry, base)
        return SpeculativeResult(base, combined.tree, False, verdicts)
    return SpeculativeResult(base, combined.tree, not combined.settled, verdicts, combined.settled)


async def _flag_flaky(ctx: StepContext, tested: SpeculativeResult) -> None:
    """A pass that is remembered from the PR's own check has been flagged there."""
    known = {run.output for run in ctx.record.failed_once}
    passes = flaky_passes(tested.verdicts, "in the merge queue")
    if flaky := [each for each in passes if each.run.output not in known]:
        await ctx.state.update(ctx.id, flaky)
        if ctx.forge.hosted:
            await update_pr_status(ctx)


async def _base_holds(
    ctx: StepContext, entry: QueueEntry, base: Sha, testing: asyncio.Task[SpeculativeResult]
) -> bool:
    """Waits to be first in line. False as soon as the test is of a tree that cannot land."""
    queue, waited = ctx.merge_queue, False
    with ctx.waiting() as awaiting:
        while ahead := queue.ahead_of(entry):
            entry.changed.clear()
            if ahead.candidate and not await same_tree(ctx, ahead.candidate, base):
                return False
            if testing.done():
                testing.result()  # a Halt ends the step, and gives up the place
                awaiting(_IN_QUEUE)
            changed = asyncio.create_task(entry.changed.wait())
            try:
                busy = [] if testing.done() else [testing]
                await asyncio.wait([changed, *busy], return_when=asyncio.FIRST_COMPLETED)
            finally:
                changed.cancel()
            waited = True
    return not waited or testing.done() or await same_tree(ctx, await ctx.base_tip(), base)


async def _abandon(ctx: StepContext, testing: asyncio.Task[SpeculativeResult]) -> None:
    unfinished = testing.cancel()
    await asyncio.gather(testing, return_exceptions=True)
    this = asyncio.current_task()
    # A run that is told to leave lets its jobs be adopted.
    if unfinished and not (this and this.cancelling()):
        await ctx.dispatcher.stop(ctx.id)
