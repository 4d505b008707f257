"""Merges a PR, but only as the tree that was tested, and finds out what became of it."""

import asyncio
import time
from dataclasses import replace

from autopilot.core import notes
from autopilot.core import outcomes as o
from autopilot.core.base import Sha, show_duration
from autopilot.core.criteria import combine
from autopilot.core.flaky import flaky_passes
from autopilot.core.lifecycle import Step
from autopilot.core.plan import WorkGraph
from autopilot.core.stops import Halt, Stop
from autopilot.engine.merge_queue import QueueEntry
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import (
    Enqueued,
    MergeDone,
    MergeRequest,
    NotMerged,
    Pull,
    QueueRemoval,
)
from autopilot.gates.verifier import explain
from autopilot.pipeline import forge_queue
from autopilot.pipeline.adoption import approve_without_the_change, their_landing_message, way_on
from autopilot.pipeline.check import base_failure, failure_of
from autopilot.pipeline.commits import landing_message
from autopilot.pipeline.held import fails_in_full
from autopilot.pipeline.missing_work import mark_missing, note_merge
from autopilot.pipeline.polling import next_poll
from autopilot.pipeline.publish import confirm_merged, ended_by_person
from autopilot.pipeline.rebase import rebase
from autopilot.pipeline.speculative_test import (
    SpeculativeResult,
    same_tree,
    test_in_queue,
    until_first,
)
from autopilot.pipeline.stack_merged_by_hand import merged_with_its_stack
from autopilot.pipeline.wait_for_ci import changes_before_merge, mark_ready

# A forge that has just merged one PR needs a moment before the next. Giving up the place for
# that would have everything behind it tested again.
_PAUSES = (0.2, 0.3, 0.5, 1, 2, 4, 8)
_MAX_BASE_MOVES = 20


async def merge(ctx: StepContext) -> list[o.Outcome]:
    record, queue, graph = ctx.record, ctx.merge_queue, ctx.graph
    if ctx.node.adopt and notes.CHANGED_NOTHING in record.flags and not record.merging:
        if changed := await changes_before_merge(ctx):  # somebody may have merged it meanwhile
            return changed
        approve_without_the_change(ctx)
    if ctx.manual_merge and not record.merging:
        if changed := await merged_with_its_stack(ctx) or await changes_before_merge(ctx):
            return changed
        if failed := await fails_in_full(ctx):
            return failed
        await forge_queue.approve_merge(ctx)
    await forge_queue.stay_out_until_resumed(ctx)
    entry = queue.join(ctx.id)
    if record.merging:
        return await _await_merge_result(ctx)
    if ctx.settings.pr.draft and (undrafted := await mark_ready(ctx)):
        return undrafted

    await forge_queue.note_old_removal(ctx)
    pauses = list(_PAUSES)
    # Outside the merge lock, since hooks may be slow.
    message = await (their_landing_message if ctx.node.adopt else landing_message)(ctx)
    while isinstance(result := await _attempt(ctx, entry, graph, message), NotMerged):
        if not pauses or (result.needs_person and record.asked):
            return await _refused(ctx, result)
        await asyncio.sleep(min(pauses.pop(0), ctx.settings.forge.poll))
    return result


async def leave_open(ctx: StepContext) -> list[o.Outcome]:
    """Tests an adopted PR as a merge would, and stops short of that."""
    tested = await test_in_queue(ctx, ctx.merge_queue.join(ctx.id))
    if changed := await changes_before_merge(ctx):
        return changed
    behind = (await ctx.forge.rules(ctx.target)).strict and not await _sits_on(ctx, tested.base)
    if tested.rebase_first or (tested.passed and behind):
        return await rebase(ctx, tested.base, "merge")
    if not tested.passed:
        return await _send_to_repair(ctx, tested, tested.base)
    return [o.LeftOpen(await way_on(ctx))]


async def recheck(ctx: StepContext) -> list[o.Outcome]:
    """After a tree landed that was not the one tested, tests the base as it now is."""
    tip = await ctx.base_tip()
    verdicts = [await ctx.verifier.baseline(c, ctx.gate_context(tip)) for c in ctx.commands]
    if combine(ctx.commands, verdicts) != "advance":
        failed, evidence = explain(ctx.commands, verdicts)
        base = ctx.base_branch
        question = (
            f"{ctx.id} landed as a tree that was not tested, and on {base} ({tip[:8]}) "
            f"{failed}. Merging is paused: fix {base} and resume, or approve to go on regardless"
        )
        ctx.approval("base", question, evidence)
    flaky = flaky_passes(verdicts, "on the base")
    return [*flaky, o.Merged(ctx.record.landed or tip, landed_untested=False)]


async def _attempt(
    ctx: StepContext, entry: QueueEntry, graph: WorkGraph, message: str
) -> list[o.Outcome] | NotMerged:
    while True:
        if must_hold := await _head_must_hold_base(ctx):
            await until_first(ctx, entry)
            if not await _sits_on(ctx, tip := await ctx.base_tip()):
                _count_base_move(ctx, entry)
                if await mark_missing(ctx, tip):
                    return []
                # It keeps its place through CI.
                return await changes_before_merge(ctx) or await rebase(ctx, tip, "merge")
        tested = await test_in_queue(ctx, entry)
        if tested.passed and ctx.state.listener.guards_merges:
            # A hook must not blame this PR for one that was ahead of it and did not land.
            if not await same_tree(ctx, await ctx.base_tip(), tested.base):
                _count_base_move(ctx, entry)
                continue
            # It may move the head or the base.
            await ctx.state.listener.before_merge(ctx.id, tested.tree, tested.base)
        async with ctx.merge_lock:
            if changed := await changes_before_merge(ctx):
                ctx.merge_queue.leave(ctx.id)
                return changed
            await _unless_paused(ctx)
            tip = await ctx.base_tip()  # last, to leave the base the least time to move
            await mark_missing(ctx, tip, locked=True)
            if ctx.state.workflow.next_step(ctx.id, ctx.record) != Step.MERGE:
                return []  # it depends on work that is missing
            if must_hold and not await _sits_on(ctx, tip):
                continue
            if not await same_tree(ctx, tip, tested.base):
                _count_base_move(ctx, entry)
                continue
            if tested.rebase_first:  # it keeps its place
                _count_base_move(ctx, entry)
                return await rebase(ctx, tip, "merge")
            if tested.passed:
                return await _merge(ctx, tested, tip, graph, message)
        ctx.merge_queue.leave(ctx.id)
        return await _send_to_repair(ctx, tested, tip)


async def _head_must_hold_base(ctx: StepContext) -> bool:
    """Whether CI on the head is all the testing that the merged result will get, or must get."""
    if not ctx.forge.hosted and ctx.settings.merge.method == "squash":
        return False  # it lands the tested tree, and none of the branch's history
    if ctx.forge.hosted and (not ctx.settings.verify or (await ctx.forge.rules(ctx.target)).strict):
        return True
    # The forge would bring back whatever the base has dropped since the PR began.
    return not await ctx.repo.is_ancestor(ctx.base, await ctx.base_tip())


async def _sits_on(ctx: StepContext, tip: Sha) -> bool:
    """Whether the head holds all of the base, and nothing that the base has dropped."""
    return await ctx.repo.is_ancestor(tip, ctx.head) and await ctx.repo.is_ancestor(ctx.base, tip)


def _count_base_move(ctx: StepContext, entry: QueueEntry) -> None:
    entry.base_moves += 1
    if entry.base_moves > _MAX_BASE_MOVES:
        reason = f"{ctx.target} moved {_MAX_BASE_MOVES} times while it was tested"
        raise Halt("person", f"{reason}. Resume when it is quiet")


async def _unless_paused(ctx: StepContext) -> None:
    for id in [id for id, record in ctx.state.records.items() if record.landed_untested]:
        await recheck(replace(ctx, id=id, step=Step.RECHECK))


async def _send_to_repair(ctx: StepContext, tested: SpeculativeResult, tip: Sha) -> list[o.Outcome]:
    if base_error := await base_failure(ctx, tested.verdicts, tip):
        raise base_error
    rebased = [] if tip == ctx.base else await rebase(ctx, tip, "merge")
    if not tested.verdicts:
        return rebased  # with the conflict
    return [*rebased, failure_of(ctx.commands, tested.verdicts, "merge")]


async def _merge(
    ctx: StepContext, tested: SpeculativeResult, tip: Sha, graph: WorkGraph, message: str
) -> list[o.Outcome] | NotMerged:
    """`graph` is the plan as it was when the step began. A later one may hold this merge."""
    on_the_base = tested.tree == await ctx.repo.tree(tip)
    if not ctx.state.may_merge_under(graph):
        return []
    if on_the_base:
        return [o.Flagged(f"its change was already on {ctx.base_branch}"), o.Merged(tip)]
    title, _, body = message.partition("\n")
    request = MergeRequest(
        number=ctx.number,
        head=ctx.head,
        method=ctx.settings.merge.method,
        title=title,
        message=body.strip("\n"),
        verbatim=True,
        onto=tip,
        tree=tested.tree,
    )
    await ctx.state.update(ctx.id, [o.MergeRequested(tested.tree)])
    try:
        answer = await ctx.forge.merge(request)
    except Halt as halt:
        # Only after an outage is the outcome unknown. A refusal must leave `retry` and `skip` open.
        return [halt.stop] if halt.stop.kind == "wait" else [o.MergeRequested(None), halt.stop]
    match answer:
        case MergeDone(commit):
            merged = await confirm_merged(ctx, commit, tested=tested.tree)
            note_merge(ctx, merged)
            return _flag_if_untested(ctx, [merged])
        case Enqueued():
            return await _await_merge_result(ctx, enqueued=True)
        case NotMerged():
            await ctx.state.update(ctx.id, [o.MergeRequested(None)])
            return answer


async def _refused(ctx: StepContext, refusal: NotMerged) -> list[o.Outcome]:
    """What to do about a refusal that has outlasted the pauses."""
    if refusal.conflict and not await ctx.repo.is_ancestor(tip := await ctx.base_tip(), ctx.head):
        return await rebase(ctx, tip, "merge")
    reason = f"#{ctx.number} cannot be merged: {refusal.reason.rstrip('.')}"
    # Nothing that ends by itself takes longer than CI may.
    now, since = time.time(), ctx.record.waiting_since
    if refusal.needs_person or now - (since or now) > ctx.settings.ci.timeout:
        return [Stop(kind="person", reason=f"{reason}. Clear that on the forge, then resume")]
    return [Stop(kind="wait", reason=reason, until=now + ctx.settings.forge.poll)]


async def _await_merge_result(ctx: StepContext, *, enqueued: bool = False) -> list[o.Outcome]:
    """Finds out what became of a merge request, rather than send another."""
    forge, timeout, since = ctx.forge, ctx.settings.limits.max_wait, time.monotonic()
    with ctx.waiting() as awaiting:
        while (pull := await forge.get_pull(ctx.number)).state == "open":
            if not (await forge.rules(pull.target)).merge_queue:
                break
            if not pull.queued:
                return await _left_the_queue(ctx, pull, enqueued=enqueued)
            reasons = await forge_queue.reasons_to_withdraw(ctx, pull)
            if reasons and await forge_queue.take_out(forge, ctx.number):
                return [o.MergeRequested(None), *reasons]
            if time.monotonic() - since > timeout:
                spent = f"#{ctx.number} has spent limits.max_wait ({show_duration(timeout)})"
                raise Halt("person", f"{spent} in the forge's merge queue")
            enqueued = True
            awaiting("the forge's merge queue")
            await asyncio.sleep(next_poll(ctx, time.monotonic() - since, weight=3))
    if pull.state == "merged":
        return _flag_if_untested(ctx, await ended_by_person(ctx, pull))
    return [o.MergeRequested(None)]


async def _left_the_queue(ctx: StepContext, pull: Pull, *, enqueued: bool) -> list[o.Outcome]:
    """Unless it is known to have been `enqueued`, the request may never have arrived."""
    removal = await forge_queue.new_removal(ctx) or (QueueRemoval() if enqueued else None)
    if removal is None:
        return [o.MergeRequested(None)]
    # A run that died may have taken it out itself, which the forge puts down to a person.
    if reasons := await forge_queue.reasons_to_withdraw(ctx, pull):
        return [o.MergeRequested(None), *reasons]
    since = time.monotonic()
    deadline = since + ctx.settings.ci.timeout
    with ctx.waiting() as awaiting:
        # The queue drops a PR at the first failure, which is explained once its workflow ends.
        while True:
            checks = await forge_queue.checks_in_queue(ctx, removal)
            running = any(check.result == "pending" and not check.held for check in checks)
            if not (removal.kind == "failed" and running and time.monotonic() < deadline):
                break
            awaiting("the rest of CI on the merge queue's commit")
            await asyncio.sleep(next_poll(ctx, time.monotonic() - since))
    outcomes = await forge_queue.after_removal(ctx, removal, checks, time.time())
    return [o.MergeRequested(None), *outcomes]


def _flag_if_untested(ctx: StepContext, outcomes: list[o.Outcome]) -> list[o.Outcome]:
    if any(isinstance(each, o.Merged) and each.landed_untested for each in outcomes):
        moved = f"{ctx.base_branch} moved as it merged, so what landed is not the tree tested"
        return [o.Flagged(moved), *outcomes]
    return outcomes
