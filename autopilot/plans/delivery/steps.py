"""The steps that a plan has beside those of the pipeline."""

from pkgutil import resolve_name

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.plan_lifecycle import PlanStep
from autopilot.core.spec_identity import spec_digest
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import StepFunction
from autopilot.pipeline import catch_up, missing_work, reconcile
from autopilot.plans.delivery import accept


async def _reconcile(ctx: StepContext) -> list[o.Outcome]:
    if ctx.id not in ctx.graph.nodes:
        return await accept.reconcile(ctx)
    outcomes, record = await reconcile.reconcile(ctx), ctx.record
    # In a fresh clone there is no earlier copy of the plan in which to see an edit.
    if record.status != "merged" and record.spec_digest not in (None, spec_digest(ctx.pr)):
        outcomes.append(o.Amended("The spec has changed since work on this PR began."))
    return outcomes


async def _accept(ctx: StepContext) -> list[o.Outcome]:
    return [] if await missing_work.mark_missing(ctx) else await accept.accept(ctx)


def _of_amending(name: str) -> StepFunction:
    """Most runs amend nothing, so the planner is loaded only when one does."""
    return lambda ctx: resolve_name(f"autopilot.plans.delivery.amend:{name}")(ctx)


DELIVERY_STEPS: dict[str, StepFunction] = {
    Step.RECONCILE: _reconcile,
    Step.CATCH_UP: catch_up.catch_up,
    Step.MISSING: missing_work.settle,
    PlanStep.ACCEPT: _accept,
    PlanStep.CONFIRM: accept.confirm,
    PlanStep.AMEND: _of_amending("propose"),
    PlanStep.VET: _of_amending("vet"),
    PlanStep.APPROVE: _of_amending("approve"),
}
