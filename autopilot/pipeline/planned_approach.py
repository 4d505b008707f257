"""Whether a PR can keep the approach that vetting the plan gave it."""

from autopilot.core.approaches import brief_digest, touched
from autopilot.core.claims import covers
from autopilot.core.plan import Plan
from autopilot.core.state import PlannedApproach
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.storage.state_paths import PLANS, SETTINGS


def for_this_spec(ctx: StepContext) -> PlannedApproach | None:
    """None too if the plan now asks something else of the PR."""
    plan, planned = ctx.graph, ctx.record.planned
    fits = planned and isinstance(plan, Plan) and planned.brief == brief_digest(plan, ctx.pr)
    return planned if fits else None


async def why_outdated(ctx: StepContext, planned: PlannedApproach) -> str | None:
    pr, plan = ctx.pr, ctx.graph
    if pr.depends_on:
        return f"it builds on {listed(pr.depends_on)}"
    if not (vetted := await ctx.repo.resolve(planned.base)):
        return "this clone lacks the commit on which the plan was vetted"
    # Committing the plan moves the base too, and changes no code.
    todo = plan.source_todo if isinstance(plan, Plan) else None
    ours = (PLANS, SETTINGS, *filter(None, [todo]))
    changed = [
        path
        for path in await ctx.repo.changed_paths(vetted, ctx.starting_point.base)
        if path in (pr.files or ()) or not covers(ours, path)
    ]
    paths = touched(pr, changed, ctx.settings.shared)
    return f"the base has changed in {listed(paths)}" if paths else None
