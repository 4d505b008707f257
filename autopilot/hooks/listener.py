"""When each event happens, in a plan or a playbook.

What is due is kept in state.json, in the same write as the change that made it due. So a crash
loses no event, and a fresh clone or a hook that is added later repeats none.
"""

import asyncio

from autopilot.core.base import Sha
from autopilot.core.hooks import HookEvent
from autopilot.core.plan import Plan
from autopilot.core.stops import Halt, Stop
from autopilot.engine.context import Outfit, open_workshop
from autopilot.engine.run_state import Board
from autopilot.engine.step_context import StepContext
from autopilot.hooks.events import plan_facts, pr_facts
from autopilot.hooks.runner import HookRunner
from autopilot.runs.identity import Target


async def plan_written(target: Target, plan: Plan, outfit: Outfit) -> None:
    """Hold the run's lock."""
    async with open_workshop(outfit, target.run.folder, target.run.folder.name) as shop:
        hooks = HookRunner(shop, target, plan.hooks)
        try:
            await hooks.fire(HookEvent(event="plan_written", facts=plan_facts(plan, {})))
            await hooks.finish()
        except asyncio.CancelledError:  # Ctrl-C
            await hooks.stop()
            raise


async def before_start(board: Board) -> Stop | None:
    """What keeps the plan from starting, if anything does."""
    begun = any(record.head or record.status == "merged" for record in board.records.values())
    if begun or not board.hooks.heeds("before_start"):
        return None
    facts = plan_facts(board.plan, board.records)
    try:
        await board.hooks.fire(HookEvent(event="before_start", facts=facts))
    except Halt as halt:
        if halt.stop.kind == "blocked":
            facts["error"] = halt.stop.reason
            await board.hooks.fire(HookEvent(event="on_error", key="before_start", facts=facts))
        return halt.stop
    return None


async def fire_pending_hooks(board: Board, id: str) -> None:
    while pending_hooks := board.records[id].pending_hooks:
        await board.hooks.fire(pending_hooks[0])
        record = board.records[id]
        board.store.put(id, record.model_copy(update={"pending_hooks": record.pending_hooks[1:]}))
        await board.store.save()


async def before_merge(ctx: StepContext, tree: Sha, onto: Sha) -> None:
    """The event is of this very tree, so a merge of any other fires it again. Raises Halt."""
    facts = pr_facts(ctx.pr, ctx.record) | {"tree": tree, "onto": onto}
    occasion = HookEvent(event="before_merge", node=ctx.pr.id, key=tree, facts=facts)
    await ctx.board.hooks.fire(occasion, turn=str(ctx.record.seq))


async def after_complete(board: Board) -> None:
    state = board.store.state
    if state.status == "done" and state.completion_owed:
        facts = plan_facts(board.plan, board.records)
        key = " ".join(sorted(board.records))  # a plan that has grown is completed anew
        await board.hooks.fire(HookEvent(event="after_complete", key=key, facts=facts))
        await board.store.owe_completion(False)
