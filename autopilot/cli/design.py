"""design."""

import asyncio
import shlex
from collections.abc import Sequence

from autopilot.cli.graph import draw_plan
from autopilot.cli.plan_wizard import PlanWizard, read_start, refuse_bad_input
from autopilot.cli.resolve import here
from autopilot.cli.terminal import say
from autopilot.core.base import show_duration
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.plan import Pr
from autopilot.core.settings import Settings
from autopilot.core.text import counted, one_line
from autopilot.plans.planning.checks import ValidatedPlan
from autopilot.plans.planning.design_context import design_request, sources
from autopilot.plans.planning.planner import PlanResult

_DECIDERS = {
    "programmatic": "command",
    "model_judge": "judge",
    "advisor_judge": "advisor",
    "human": "person",
}


def design(
    goal: str = "",
    /,
    *,
    yes: bool = False,
    note: str = "",
    now: bool = False,
    at: str | None = None,
    no_merge: bool = False,
) -> int:
    """Sharpen a rough goal into a plan with typed criteria, bounds and a budget.

    Example: `autopilot design "make the importer survive bad rows"`

    Args:
        goal: What you are after. Without one, it is inferred from your changes and the newest todo.
        yes: Accept the design unseen. With open questions or a blocker, nothing is written.
        note: Anything else that the planner should know.
        now: Run the plan as soon as it is written.
        at: Schedule it: an ISO time, "2am", "tomorrow 01:30" or "in 2h".
        no_merge: Write `merge: manual` into the plan, so that each PR waits for a person to
            merge it.
    """
    home = here()
    refuse_bad_input(home, lambda: read_start(now, at))
    request = asyncio.run(design_request(home.checkout, goal, note=note))
    say(f"Starting from {sources(request)}.")
    if request.seed and request.seed.status:
        say("The loop will start from the base, so commit any changes that it should build on.")
    return PlanWizard(home, draw_design, yes, read_start(now, at), no_merge).hold(request)


def draw_design(draft: ValidatedPlan, offer: PlanResult) -> list[str]:
    plan, settings = draft.plan, draft.snapshot.project.settings
    lines = draw_plan(plan)
    for pr in plan.prs.values():
        lines += ["", *_loop(pr, offer.trials.get(pr.id, ()), settings)]
    budget = settings.limits.budget_usd if plan.budget_usd is None else plan.budget_usd
    lines += ["", "Budget: " + ("none is set" if budget is None else f"${budget:.2f}")]
    if plan.source_todo:
        lines.append(f"When all has merged, {plan.source_todo} moves to done/.")
    return lines


def _loop(pr: Pr, trials: Sequence[Verdict], settings: Settings) -> list[str]:
    on_base = {verdict.id: verdict for verdict in trials}
    width = max(len(criterion.id) for criterion in pr.criteria)
    gate = [line for c in pr.criteria for line in _criterion(c, on_base.get(c.id), width)]
    gate += [f"and verify: {one_line(settings.verify, 80)}"] if settings.verify else []
    bounds = [f"{counted(pr.bound.max_attempts or settings.limits.repairs, 'repair')} in a row"]
    if pr.bound.max_wall_seconds:
        bounds.append(f"{show_duration(pr.bound.max_wall_seconds)} of work")
    return [
        f"  {pr.id}: {'vet ─▶ ' if settings.vetting else ''}implement",
        "  │",
        "  ▼",
        "  ┌─ gate ◀─────────────── repair ◀── fails",
        *(f"  │ {line}" for line in gate),
        f"  └─ passes ─▶ {'review ─▶ ' if settings.review.enabled else ''}merge",
        f"  Stops after {', '.join(bounds)}, or a repair that makes no progress.",
    ]


def _criterion(criterion: Criterion, on_base: Verdict | None, width: int) -> list[str]:
    lines = [f"{criterion.id:<{width}}  {_DECIDERS[criterion.type]:<7}  {one_line(criterion.text)}"]
    details = []
    if criterion.argv and criterion.argv[-1] not in criterion.text:
        details.append(f"runs: {one_line(shlex.join(criterion.argv), 400)}")
    if on_base:
        outcome = "already passes" if on_base.passed else f"fails ({one_line(on_base.reason)})"
        details.append(f"on the base: {outcome}")
    return lines + [" " * (width + 11) + detail for detail in details]
