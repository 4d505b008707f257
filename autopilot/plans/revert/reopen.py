"""Once a revert has landed, moves the todo back from done/, or reopens its issue."""

from autopilot.config.paths import inside
from autopilot.core import outcomes as o
from autopilot.core.plan import Plan
from autopilot.core.revert import Revert
from autopilot.engine.step_context import StepContext
from autopilot.forges.factory import open_tracker
from autopilot.plans.loading import read_plan_of
from autopilot.plans.revert.filed_todo import find_filed
from autopilot.plans.workflow import TODO_FILED
from autopilot.runs.identity import RunRef
from autopilot.runs.reverts import note_reopened_todo
from autopilot.storage.atomic_write import write_atomically


async def reopen(ctx: StepContext, run: RunRef, revert: Revert) -> None:
    """Only once, so that what a person then does with either stands."""
    marker, plan = ctx.run.folder / "reopened", read_plan_of(run).plan
    if marker.exists() or not plan or run.latest_state().status == "done":
        return
    if trouble := _move_todo_back(ctx, run, plan, revert):
        await ctx.state.update(ctx.id, [o.Flagged(trouble)])
    if plan.issue:
        await _reopen_issue(ctx, plan.issue)
    marker.touch()


async def _reopen_issue(ctx: StepContext, number: int) -> None:
    if tracker := open_tracker(ctx.repo, ctx.settings.forge, ctx.token):
        try:
            if (issue := await tracker.issue(number)) and issue.state == "closed":
                await tracker.set_state(number, "open")
                ctx.journal.write("", "note", f"reopened #{number}")
        finally:
            await tracker.close()


def _move_todo_back(ctx: StepContext, run: RunRef, plan: Plan, revert: Revert) -> str | None:
    """Returns what kept it from that. A kill at any point leaves a whole copy."""
    todo = inside(ctx.repo.checkout, plan.source_todo) if plan.source_todo else None
    if todo is None:
        return None
    marker = run.folder / TODO_FILED
    size = marker.read_text() if marker.exists() else ""
    names = [f"#{pr.number}" if pr.number else pr.id for pr in revert.prs]
    filed = find_filed(todo, names, int(size) if size.isdigit() else None)
    name = str(todo.relative_to(ctx.repo.checkout))
    if filed is None:
        if todo.is_file() and not marker.exists():  # its tool may have edited it since the plan
            note_reopened_todo(run, name, todo.read_bytes())
        if todo.exists() or not marker.exists():
            return None  # it was never filed, or a person has seen to it
        marker.unlink()
        return f"{plan.source_todo} was not found in done/. Put it back yourself"
    where = filed.path.relative_to(ctx.repo.checkout)
    if not todo.exists():
        note_reopened_todo(run, name, filed.original)
        write_atomically(todo, filed.original)
        todo.chmod(filed.path.stat().st_mode)
    elif todo.read_bytes().rstrip() != filed.original.rstrip():
        return f"the todo stays at {where}, since {plan.source_todo} is now another file"
    marker.unlink(missing_ok=True)
    filed.path.unlink()
    ctx.journal.write("", "note", f"moved the todo back to {plan.source_todo}")
    return None
