"""Draws plans and playbooks as text: their waves, and the gates of a designed PR."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from autopilot.core.base import show_duration
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.graph import GraphNode, waves
from autopilot.core.plan import Plan, Pr
from autopilot.core.settings import Settings
from autopilot.core.text import counted, one_line
from autopilot.playbooks.model import Playbook, Task

N = TypeVar("N", bound=GraphNode)

DECIDED_BY = {
    "programmatic": "command",
    "model_judge": "judge",
    "advisor_judge": "advisor",
    "human": "person",
}


def _draw_waves(nodes: Sequence[N], label: Callable[[N], str]) -> list[str]:
    by_id = {node.id: node for node in nodes}
    width = max(map(len, by_id), default=0)
    lines: list[str] = []
    for number, wave in enumerate(waves(nodes), 1):
        lines += ["  ▼"] if lines else []
        lines.append(f"  Wave {number}" + (", side by side" if len(wave) > 1 else ""))
        for id in wave:
            needs = by_id[id].depends_on
            arrow = f"  ◀─ {', '.join(needs)}" if needs else ""
            corner = "└─" if id == wave[-1] else "├─"
            lines.append(f"  {corner} {id:<{width}}  {one_line(label(by_id[id]), 90)}{arrow}")
    return lines


def draw_playbook(playbook: Playbook) -> list[str]:
    def label(task: Task) -> str:
        policy = "" if task.on_failure == "stop" else f", on failure {task.on_failure}"
        backed_up = ", ".join(playbook.fallbacks.get(task.name, ()))
        return task.run_by + policy + (f", the fallback for {backed_up}" if backed_up else "")

    tasks = playbook.tasks
    heading = f"{playbook.name} {one_line(playbook.version)}: {counted(len(tasks), 'task')}"
    return [heading, "", *_draw_waves(tasks, label)]


def draw_plan(plan: Plan) -> list[str]:
    heading = f"{one_line(plan.name)}: {counted(len(plan.prs), 'PR')}"
    return [heading, "", *_draw_requirements(plan), *_draw_prs(plan)]


def _draw_requirements(plan: Plan) -> list[str]:
    """In full, since whoever accepts the plan agrees to them, and to running their checks."""
    if not plan.requirements:
        return []
    width = max(len(each.id) for each in plan.requirements)
    lines = ["  Requirements"]
    for each in plan.requirements:
        text, prs = " ".join(each.text.split()), ", ".join(plan.covering(each.id))
        first, *rest = (each.check or "none, so only a judge tries it").strip().split("\n")
        details = [f"check: {first}", *(f"       {line}" for line in rest)]
        lines.append(f"  {each.id:<{width}}  {text}  ({prs})")
        lines += [" " * (width + 4) + detail for detail in details]
    return [*lines, ""]


def _draw_prs(plan: Plan) -> list[str]:
    if len(plan.prs) != 1:
        return _draw_waves(plan.prs_for_ordering, lambda pr: pr.title)
    [pr] = plan.prs.values()
    described = {
        "id": pr.id,
        "title": one_line(pr.title),
        "branch": pr.branch,
        "files": ", ".join(pr.files or ()) or "not listed",
        "subagent": pr.subagent or "none",
        "type": pr.type,
    }
    return [f"  {key + ':':<10}{value}" for key, value in described.items()]


def draw_design(
    plan: Plan, settings: Settings, trials: Mapping[str, Sequence[Verdict]]
) -> list[str]:
    """`trials` has, for each PR, the verdicts of its criteria on the base."""
    lines = draw_plan(plan)
    for pr in plan.prs.values():
        lines += ["", *_draw_gates(pr, trials.get(pr.id, ()), settings)]
    budget = settings.limits.budget_usd if plan.budget_usd is None else plan.budget_usd
    lines += ["", "Budget: " + ("none is set" if budget is None else f"${budget:.2f}")]
    if plan.source_todo:
        lines.append(f"When all has merged, {plan.source_todo} counts as done.")
    return lines


def _draw_gates(pr: Pr, trials: Sequence[Verdict], settings: Settings) -> list[str]:
    on_base = {verdict.id: verdict for verdict in trials}
    width = max(len(criterion.id) for criterion in pr.criteria)
    gate = [line for c in pr.criteria for line in _draw_criterion(c, on_base.get(c.id), width)]
    gate += [f"and verify: {one_line(settings.verify, 80)}"] if settings.verify else []
    limits = [f"{counted(pr.bound.max_attempts or settings.limits.repairs, 'repair')} in a row"]
    if pr.bound.max_wall_seconds:
        limits.append(f"{show_duration(pr.bound.max_wall_seconds)} of work")
    return [
        f"  {pr.id}: {'vet ─▶ ' if settings.vetting else ''}implement",
        "  │",
        "  ▼",
        "  ┌─ gate ◀─────────────── repair ◀── fails",
        *(f"  │ {line}" for line in gate),
        f"  └─ passes ─▶ {'review ─▶ ' if settings.review.enabled else ''}merge",
        f"  Stops after {', '.join(limits)}, or a repair that makes no progress.",
    ]


def _draw_criterion(criterion: Criterion, on_base: Verdict | None, width: int) -> list[str]:
    lines = [
        f"{criterion.id:<{width}}  {DECIDED_BY[criterion.type]:<7}  {one_line(criterion.text)}"
    ]
    details = []
    if criterion.argv and criterion.argv[-1] not in criterion.text:
        details.append(f"runs: {one_line(shlex.join(criterion.argv), 400)}")
    if on_base:
        outcome = "already passes" if on_base.passed else f"fails ({one_line(on_base.reason)})"
        details.append(f"on the base: {outcome}")
    return lines + [" " * (width + 11) + detail for detail in details]
