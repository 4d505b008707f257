"""Draws what depends on what, wave by wave."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from autopilot.core.graph import GraphNode, waves
from autopilot.core.plan import Plan
from autopilot.core.text import counted, one_line
from autopilot.playbooks.model import Playbook, Task

N = TypeVar("N", bound=GraphNode)


def draw(nodes: Sequence[N], label: Callable[[N], str]) -> list[str]:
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
        principals = ", ".join(playbook.reserves.get(task.name, ()))
        return task.performer + policy + (f", in reserve for {principals}" if principals else "")

    heading = (
        f"{playbook.name} {one_line(playbook.version)}: {counted(len(playbook.tasks), 'task')}"
    )
    return [heading, "", *draw(playbook.tasks, label)]


def draw_plan(plan: Plan) -> list[str]:
    prs = list(plan.prs.values())
    heading = f"{one_line(plan.name)}: {counted(len(prs), 'PR')}"
    if len(prs) != 1:
        return [heading, "", *draw(prs, lambda pr: pr.title)]
    [pr] = prs
    described = {
        "id": pr.id,
        "title": one_line(pr.title),
        "branch": pr.branch,
        "files": ", ".join(pr.files or ()) or "not listed",
        "subagent": pr.subagent or "none",
        "type": pr.type,
    }
    return [heading, "", *(f"  {key + ':':<10}{value}" for key, value in described.items())]
