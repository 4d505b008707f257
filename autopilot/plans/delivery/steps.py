"""The steps that a plan has beside those of the pipeline."""

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.plan_lifecycle import PlanStep
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import StepFunction
from autopilot.pipeline import catch_up, reconcile
from autopilot.plans.delivery import accept, amend


async def _reconcile(ctx: StepContext) -> list[o.Outcome]:
    return await (reconcile.reconcile if ctx.id in ctx.graph.nodes else accept.reconcile)(ctx)


DELIVERY_STEPS: dict[str, StepFunction] = {
    Step.RECONCILE: _reconcile,
    Step.CATCH_UP: catch_up.catch_up,
    PlanStep.ACCEPT: accept.accept,
    PlanStep.CONFIRM: accept.confirm,
    PlanStep.AMEND: amend.propose,
    PlanStep.VET: amend.vet,
    PlanStep.APPROVE: amend.approve,
}
