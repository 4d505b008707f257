"""Reads the plan of a run, and checks it against the repository's settings."""

from pathlib import Path

from autopilot.agents.personas import find_persona
from autopilot.core.plan import Plan
from autopilot.core.problems import Problem
from autopilot.engine.project import Project
from autopilot.gates.reviewers import stale_names
from autopilot.plans.reader import PLAN_FILE, PlanParseResult, read_plan
from autopilot.runs.identity import RunRef


def own_copy(run: RunRef) -> Path:
    return run.folder / "plan" / run.path.name


def read_plan_of(run: RunRef) -> PlanParseResult:
    """From the checkout, or else from the run's own copy: the user may be on another branch."""
    here = run.lone_spec or run.visible_state_file or not (own_copy(run) / PLAN_FILE).exists()
    return read_plan(run.path if here else own_copy(run), run.home.checkout)


def plan_problems(plan: Plan, project: Project) -> list[Problem]:
    settings, problems = project.settings, []
    for pr in plan.prs.values():
        if pr.branch == project.base_branch:
            message = f"{pr.id}'s branch is the base, {pr.branch}. Give it a branch of its own"
            problems.append(Problem(message, PLAN_FILE))
        for name in stale_names(pr, settings, hosted=project.hosted):
            message = f"no reviewer named {name!r} is configured here, so it is passed over"
            problems.append(Problem(message, level="warning"))
    for name in dict.fromkeys(filter(None, (pr.subagent for pr in plan.prs.values()))):
        if not find_persona(name, settings, project.repo.checkout):
            message = f"the subagent {name!r} is unknown, so the default agent does its work"
            problems.append(Problem(message, PLAN_FILE, level="warning"))
    return list(dict.fromkeys(problems))
