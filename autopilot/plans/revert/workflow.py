"""A revert as a workflow: a plan of one PR, which is done once the reverted plan has been told."""

from collections.abc import Awaitable, Callable, Sequence

from autopilot.core import outcomes as o
from autopilot.core.delivery import Reverted
from autopilot.core.lifecycle import Step
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.core.revert import Revert, Undo
from autopilot.core.state import NodeState
from autopilot.core.stops import Halt
from autopilot.engine.project import Project
from autopilot.engine.step_context import StepContext
from autopilot.git.presence import presence, read_range
from autopilot.pipeline.merge import recheck
from autopilot.plans.revert import steps
from autopilot.plans.revert.reopen import reopen
from autopilot.plans.workflow import PlanWorkflow
from autopilot.runs.identity import REVERTS, RunRef
from autopilot.runs.reverts import read_revert, write_revert
from autopilot.runs.run_spec import RunOptions
from autopilot.runs.store import Store

TellPlan = Callable[[RunRef], Awaitable[None]]  # returns once that plan has read its reverts


class RevertWorkflow(PlanWorkflow):
    def __init__(
        self,
        run: RunRef,
        plan: Plan,
        project: Project,
        store: Store,
        options: RunOptions,
        tell: TellPlan,
    ) -> None:
        super().__init__(run, plan, project, store, options)
        self._tell = tell
        self.steps = {
            **PlanWorkflow.steps,
            Step.VET: steps.draft,
            Step.IMPLEMENT: steps.draft,
            Step.CHECK: steps.check,
            Step.REVIEW: steps.review,
            Step.RECHECK: self._landed,
        }

    def under(self, plan: Plan) -> "RevertWorkflow":
        given = (self._project, self._store, self._options, self._tell)
        return RevertWorkflow(self._run, plan, *given)

    def apply(self, id: str, outcomes: Sequence[o.Outcome], now: float) -> NodeState:
        before, after = self._records[id], super().apply(id, outcomes, now)
        # However it merged, `_landed` comes next, and the run is not done before that.
        after.landed_untested |= after.status == "merged" != before.status
        return after

    async def _landed(self, ctx: StepContext) -> list[o.Outcome]:
        revert = read_revert(ctx.run)
        if revert.reverted is None:
            revert.reverted = await _taken_back(ctx, revert)
            write_revert(ctx.run.path, revert)
        await ctx.repo.unpin_refs(f"{REVERTS}/{ctx.run.path.name}")
        plan = RunRef(ctx.run.home, revert.plan)
        try:
            await self._tell(plan)
        except BadInput as error:
            reason = f"it has landed, but {plan.path.name} cannot be told: {error.problems[0]}"
            raise Halt("person", f"{reason}. Fix that, then resume") from None
        await reopen(ctx, plan, revert)
        return await recheck(ctx)


async def _taken_back(ctx: StepContext, revert: Revert) -> dict[str, Reverted]:
    """A person may have changed the PR before merging it, so the base has the last word."""
    record, tip = ctx.record, await ctx.base_tip()

    async def is_whole(pr: Undo) -> bool:
        change = pr.change and await read_range(ctx.repo, *pr.change)
        return bool(change and change.paths and await presence(ctx.repo, change, tip) == "whole")

    if left := [pr.id for pr in revert.prs if await is_whole(pr)]:
        cause = (
            f"it has merged, but all the work of {', '.join(left)} is still on {ctx.base_branch}"
        )
        ctx.approval(
            "left", f"{cause}. Take it off and resume, or approve to leave that merged", ""
        )
    by = {"run": ctx.run.path.name, "revert_number": record.number, "revert_url": record.url}
    return {
        pr.id: Reverted.model_validate(
            {"number": pr.number, "landed": pr.landed, "revert_commit": record.landed, **by}
        )
        for pr in revert.prs
        if pr.id not in left
    }
