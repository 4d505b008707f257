"""A playbook in the engine's terms: a plan, with each task in the place of a PR."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from autopilot.agents.personas import find_persona
from autopilot.core.plan import Plan, Pr, Spec
from autopilot.core.problems import Problem
from autopilot.core.settings import Settings
from autopilot.core.text import fenced, one_line
from autopilot.hooks.warnings import hook_warnings
from autopilot.playbooks.model import CREATE_PR, Playbook, Task
from autopilot.playbooks.rendering import RenderedTask
from autopilot.playbooks.run_config import PlaybookRunConfig
from autopilot.runs.identity import PLAYBOOK, Target

_MAX_SPEC_PART = 3000


def resolve_executors(playbook: Playbook, settings: Settings, checkout: Path) -> Playbook:
    """With only executors that exist here. The capability stands in for any other."""
    tasks = [
        task if _is_staffed(task, settings, checkout) else _by_capability(task)
        for task in playbook.tasks
    ]
    # Not a copy, which would keep the properties that it has cached.
    fields = {name: getattr(playbook, name) for name in Playbook.model_fields}
    return Playbook.model_validate(fields | {"tasks": tasks})


def playbook_warnings(
    playbook: Playbook, file: str, settings: Settings, checkout: Path
) -> list[Problem]:
    """What will not go as written, in this repository."""
    unknown = [
        f"no subagent is called {_subagent(task)!r}, "
        f"so {_by_capability(task).performer} does {task.name}"
        for task in playbook.tasks
        if not _is_staffed(task, settings, checkout)
    ]
    warnings = [Problem(message, file, level="warning") for message in unknown]
    return warnings + hook_warnings(playbook.hooks, file, checkout)


def as_plan(target: Target, setup: PlaybookRunConfig) -> Plan:
    playbook, prs = setup.playbook, {}
    for task in playbook.tasks:
        filled, is_pr = RenderedTask(task, setup.variables), task.performer == CREATE_PR
        prs[task.name] = Pr(
            id=task.name,
            branch=f"{target.branch}.{task.name}",  # only if its work is handed to a person
            title=one_line(filled.prompt.strip().partition("\n")[0].lstrip("# "), 72) or task.name,
            spec=Spec(filled.prompt),
            spec_file="",
            files=None,
            criteria=tuple(filled.criteria),
            depends_on=task.depends_on,
            subagent=None if is_pr else _subagent(task),
        )
    return Plan(playbook.name, target.name.removeprefix(PLAYBOOK), prs, hooks=playbook.hooks)


def pull_request(pr: Pr, setup: PlaybookRunConfig, outputs: Mapping[str, str], run_id: str) -> Pr:
    """A `create-pr` task's PR. Its spec is all that a reviewer knows of what was wanted."""
    playbook = setup.playbook
    prompts = {
        name: RenderedTask(playbook.by_name[name], setup.variables).prompt for name in outputs
    }
    parts = [
        RenderedTask(playbook.by_name[pr.id], setup.variables).prompt.strip(),
        f"This is the work of the playbook {playbook.name}: {playbook.description.strip()}",
    ]
    for name, output in outputs.items():
        parts += [f"## {name}", fenced(prompts[name][:_MAX_SPEC_PART])]
        parts += ["Its output:", fenced(output[:_MAX_SPEC_PART])] if output else []
    # Runs are numbered on one machine, so the number alone would not do on a forge.
    branch = f"autopilot/{playbook.name}-{run_id}-{pr.id}"
    return replace(pr, branch=branch, spec=Spec("\n\n".join(parts)))


def _is_staffed(task: Task, settings: Settings, checkout: Path) -> bool:
    custom = task.performer.startswith("custom:") and task.performer != CREATE_PR
    return not custom or find_persona(_subagent(task), settings, checkout) is not None


def _by_capability(task: Task) -> Task:
    return task.model_copy(update={"executor": None})


def _subagent(task: Task) -> str:
    return task.performer.removeprefix("custom:")
