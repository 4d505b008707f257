"""The loop of one PR: ask for the next step, take it, save what came of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.plan import Pr
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.step_context import Shared, StepContext
from autopilot.git.command import GitError
from autopilot.hooks.listener import fire_pending_hooks
from autopilot.pipeline import check, edit, manual_worktree, merge, prepare, publish, wait_for_ci

# While a PR is in these steps it keeps a place in the merge queue that it already has.
_ON_THE_WAY_IN = (Step.CHECK, Step.PUBLISH, Step.REVIEW, Step.SHOW, Step.WATCH, Step.LAND)


async def _sleep(ctx: StepContext) -> list[o.Outcome]:
    stop = ctx.record.stop
    with ctx.waiting() as awaiting:
        # In slices, since the clock behind `sleep` stands still while the machine sleeps.
        while stop and (left := (stop.until or 0) - time.time()) > 0:
            awaiting(stop.reason)
            await asyncio.sleep(min(left, 5))
    return [o.Resumed()]


STEPS: dict[Step, Callable[[StepContext], Awaitable[list[o.Outcome]]]] = {
    Step.PREPARE: prepare.prepare,
    Step.CONFIRM: prepare.confirm,
    Step.VET: edit.vet,
    Step.IMPLEMENT: edit.edit,
    Step.REPAIR: edit.edit,
    Step.COMMIT: edit.commit,
    Step.CHECK: check.check,
    Step.REVIEW: check.review,
    Step.SIGN_OFF: check.sign_off,
    Step.PUBLISH: publish.publish,
    Step.SHOW: publish.update_pr_status,
    Step.WATCH: wait_for_ci.wait_for_ci,
    Step.RESTACK: publish.restack,
    Step.LAND: merge.merge,
    Step.RECHECK: merge.recheck,
    Step.HAND_OVER: manual_worktree.hand_over,
    Step.TAKE_BACK: manual_worktree.take_back,
    Step.CLEAN_UP: manual_worktree.clean_up,
    Step.SLEEP: _sleep,
}


async def drive(shared: Shared, pr: Pr) -> None:
    """Until the PR has nothing to do, or must wait its turn to start again."""
    board = shared.board
    try:
        await fire_pending_hooks(board, pr.id)
        while step := board.next_step(pr.id):
            await take_step(StepContext(shared, pr, step))
            if board.next_step(pr.id) not in _ON_THE_WAY_IN:
                shared.queue.leave(pr.id)
            await fire_pending_hooks(board, pr.id)
            record = board.records[pr.id]
            if step == Step.HAND_OVER or (record.status == "pending" and not record.stop):
                break
    finally:
        shared.queue.leave(pr.id)


async def take_step(ctx: StepContext) -> None:
    id, step, dispatcher = ctx.pr.id, ctx.step, ctx.shop.dispatcher
    if step != Step.SLEEP:
        ctx.shop.journal.write(id, "step", step)
    try:
        outcomes = await (ctx.board.own_steps.get(step) or STEPS[step])(ctx)
    except Halt as halt:
        outcomes = [halt.stop]
    except GitError as error:
        reason = f"{one_line(str(error), 500)}. Mend that, then resume"
        outcomes = [Stop(kind="person", reason=reason)]
        if step != Step.HAND_OVER:  # the step is not over: its jobs and their edits are still due
            await ctx.board.update(id, outcomes)
            return
    if step == Step.HAND_OVER and isinstance(outcomes[-1], Stop):
        ctx.shared.worktree_failed.add(id)
        outcomes = [o.Flagged(f"it has no worktree: {outcomes[-1].reason}")]  # it stays as it was
    if not any(isinstance(each, Stop) and each.kind == "wait" for each in outcomes):
        await dispatcher.stop(id)  # any job that an earlier run began and this step did not ask for
    await ctx.board.update(id, [dispatcher.book(id), *outcomes], step_over=True)


async def interrupt(shared: Shared, pr: Pr, *then: o.Outcome) -> None:
    """Stops the jobs of a PR that is no longer being driven, and keeps their edits."""
    dispatcher, ctx = shared.shop.dispatcher, StepContext(shared, pr, Step.HAND_OVER)
    stopped = await dispatcher.stop(pr.id)
    drafts = [
        o.DraftSaved(edit.draft_of(ctx, each.result), session=report.session if report else None)
        for each in stopped
        if each.job.keep and each.result.commit
        for report in [each.result.report]
    ]
    # With no job stopped the step is not over, and its stored results must stay in reach.
    if stopped or then:
        spent = dispatcher.book(pr.id)
        await shared.board.update(pr.id, [spent, *drafts, *then], step_over=True)
    if drafts and ctx.record.active and not ctx.record.worktree:
        await take_step(ctx)
