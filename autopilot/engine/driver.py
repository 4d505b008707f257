"""The loop of one PR: ask for the next step, take it, save what came of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.plan import Pr
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.step_context import Shared, Turn
from autopilot.git.command import GitError
from autopilot.hooks.listener import pay_what_is_owed
from autopilot.pipeline import check, edit, manual_worktree, merge, prepare, publish, wait_for_ci

# While a PR is in these steps it keeps a place in the merge queue that it already has.
_ON_THE_WAY_IN = (Step.CHECK, Step.PUBLISH, Step.REVIEW, Step.SHOW, Step.WATCH, Step.LAND)


async def _sleep(turn: Turn) -> list[o.Outcome]:
    stop = turn.record.stop
    with turn.waiting() as awaiting:
        # In slices, since the clock behind `sleep` stands still while the machine sleeps.
        while stop and (left := (stop.until or 0) - time.time()) > 0:
            awaiting(stop.reason)
            await asyncio.sleep(min(left, 5))
    return [o.Woke()]


STEPS: dict[Step, Callable[[Turn], Awaitable[list[o.Outcome]]]] = {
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
    Step.SHOW: publish.show,
    Step.WATCH: wait_for_ci.watch,
    Step.RESTACK: publish.restack,
    Step.LAND: merge.land,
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
        await pay_what_is_owed(board, pr.id)
        while step := board.next_step(pr.id):
            await take_step(Turn(shared, pr, step))
            if board.next_step(pr.id) not in _ON_THE_WAY_IN:
                shared.queue.leave(pr.id)
            await pay_what_is_owed(board, pr.id)
            record = board.records[pr.id]
            if step == Step.HAND_OVER or (record.status == "pending" and not record.stop):
                break
    finally:
        shared.queue.leave(pr.id)


async def take_step(turn: Turn) -> None:
    id, step, dispatcher = turn.pr.id, turn.step, turn.shop.dispatcher
    if step != Step.SLEEP:
        turn.shop.journal.write(id, "step", step)
    try:
        outcomes = await (turn.board.own_steps.get(step) or STEPS[step])(turn)
    except Halt as halt:
        outcomes = [halt.stop]
    except GitError as error:
        reason = f"{one_line(str(error), 500)}. Mend that, then resume"
        outcomes = [Stop(kind="person", reason=reason)]
        if step != Step.HAND_OVER:  # the step is not over: its jobs and their edits are still due
            await turn.board.update(id, outcomes)
            return
    if step == Step.HAND_OVER and isinstance(outcomes[-1], Stop):
        turn.shared.homeless.add(id)
        outcomes = [o.Flagged(f"it has no worktree: {outcomes[-1].reason}")]  # it stays as it was
    if not any(isinstance(each, Stop) and each.kind == "wait" for each in outcomes):
        await dispatcher.stop(id)  # any job that an earlier run began and this step did not ask for
    await turn.board.update(id, [dispatcher.book(id), *outcomes], step_over=True)


async def interrupt(shared: Shared, pr: Pr, *then: o.Outcome) -> None:
    """Stops the jobs of a PR that is no longer being driven, and keeps their edits."""
    dispatcher, turn = shared.shop.dispatcher, Turn(shared, pr, Step.HAND_OVER)
    stopped = await dispatcher.stop(pr.id)
    drafts = [
        o.Drafted(edit.draft_of(turn, each.result), session=report.session if report else None)
        for each in stopped
        if each.job.keep and each.result.commit
        for report in [each.result.report]
    ]
    # With no job stopped the step is not over, and its stored results must stay in reach.
    if stopped or then:
        spent = dispatcher.book(pr.id)
        await shared.board.update(pr.id, [spent, *drafts, *then], step_over=True)
    if drafts and turn.record.active and not turn.record.worktree:
        await take_step(turn)
