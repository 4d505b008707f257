"""The loop of one node: ask the workflow for the next step, take it, save the outcomes."""

import time

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.context import RunContext
from autopilot.engine.run_state import RunState
from autopilot.engine.step_context import StepContext
from autopilot.git.command import GitError
from autopilot.jobs.retry import sleep_until

# While a PR is in these steps it keeps a place in the merge queue that it already has.
_STAYS_IN_QUEUE = (
    *(Step.REGENERATE, Step.COMMIT, Step.CHECK, Step.PUBLISH),
    *(Step.REVIEW, Step.UPDATE_STATUS, Step.CI, Step.MERGE),
)


async def drive(ctx: RunContext, state: RunState, id: str) -> None:
    """Until the node has nothing to do, or must wait its turn to start again."""
    try:
        await _between_steps(state, id)
        while step := state.next_step(id):
            await take_step(StepContext(**vars(ctx), state=state, id=id, step=step))
            if state.next_step(id) not in _STAYS_IN_QUEUE:
                ctx.merge_queue.leave(id)
            await _between_steps(state, id)
            record = state.records[id]
            if step == Step.HAND_OVER or (record.status == "pending" and not record.stop):
                break
    finally:
        ctx.merge_queue.leave(id)


async def _between_steps(state: RunState, id: str) -> None:
    await state.listener.between_steps(id)
    await state.history.catch_up(id, state.records[id])


async def take_step(ctx: StepContext) -> None:
    id, step = ctx.id, ctx.step
    if step != Step.WAIT:
        ctx.journal.write(id, "step", step)
    try:
        outcomes = await (_wait if step == Step.WAIT else ctx.state.workflow.steps[step])(ctx)
    except Halt as halt:
        outcomes = [halt.stop]
    except GitError as error:
        reason = f"{one_line(str(error), 500)}. Fix that, then resume"
        outcomes = [Stop(kind="person", reason=reason)]
        if step != Step.HAND_OVER:  # the step is not over: its jobs and their edits are still due
            await ctx.state.update(id, outcomes)
            return
    if step == Step.HAND_OVER and isinstance(outcomes[-1], Stop):
        ctx.state.worktree_failed.add(id)
        outcomes = [o.Flagged(f"it has no worktree: {outcomes[-1].reason}")]  # it stays as it was
    if not any(isinstance(each, Stop) and each.kind == "wait" for each in outcomes):
        await ctx.dispatcher.stop(id)  # any job that an earlier run began and this step did not
    await ctx.state.update(id, [ctx.dispatcher.ledger.book(id), *outcomes], step_over=True)


async def interrupt(ctx: StepContext, *then: o.Outcome) -> None:
    """Stops the jobs of a node that is no longer driven, and hands their edits to a person."""
    stopped = await stop_jobs(ctx)
    # With no job stopped the step is not over, and its stored results must stay in reach.
    if stopped or then:
        spent = ctx.dispatcher.ledger.book(ctx.id)
        await ctx.state.update(ctx.id, [*stopped, spent, *then], step_over=True)
    has_edits = any(isinstance(each, o.DraftSaved) for each in stopped)
    if has_edits and ctx.record.active and not ctx.record.worktree:
        await take_step(ctx)


async def stop_jobs(ctx: StepContext) -> list[o.Outcome]:
    """Their edits and their cost. Empty if the node had no job."""
    stopped = await ctx.dispatcher.stop(ctx.id)
    drafts = [
        o.DraftSaved(ctx.draft_of(each.result), session=report.session if report else None)
        for each in stopped
        if each.job.keep and each.result.commit and not each.job.keep.generated  # made again
        for report in [each.result.report]
    ]
    return [*drafts, ctx.dispatcher.ledger.book(ctx.id)] if stopped else []


async def _wait(ctx: StepContext) -> list[o.Outcome]:
    if stop := ctx.record.stop:
        with ctx.waiting() as awaiting:
            if (stop.until or 0) > time.time():
                awaiting(stop.reason)
            await sleep_until(stop.until or 0)
    return [o.Resumed()]
