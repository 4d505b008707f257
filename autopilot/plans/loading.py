"""Reads the plan of a run, and checks it against the repository's settings."""

import shutil
from dataclasses import replace

from autopilot.agents.personas import find_persona
from autopilot.core.plan import Plan
from autopilot.core.problems import Problem
from autopilot.engine.project import Project
from autopilot.gates.reviewers import stale_names
from autopilot.plans.reader import PLAN_FILE, PlanParseResult, read_plan
from autopilot.runs.identity import RunRef


def save_own_copy(run: RunRef) -> None:
    """For a start from another branch. Does nothing while the checkout lacks the plan."""
    if run.visible_state_file:
        paths, skipped = (run.path, run.own_copy), shutil.ignore_patterns("state.json", ".*")
        shutil.copytree(*paths, ignore=skipped, dirs_exist_ok=True, copy_function=shutil.copyfile)
    elif run.lone_spec and run.path.exists():
        run.own_copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(run.path, run.own_copy)


def read_plan_of(run: RunRef, *, from_own_copy: bool = False) -> PlanParseResult:
    """From the checkout, or else from the run's own copy: the user may be on another branch."""
    checkout, copy = run.home.checkout, run.own_copy
    in_checkout = run.visible_state_file or (run.lone_spec and run.path.exists())
    if (in_checkout and not from_own_copy) or not copy.exists():
        return read_plan(run.path, checkout)
    key = f"{run.path.parent.name}.{run.path.stem}" if run.lone_spec else None
    parsed = read_plan(copy, checkout, folder_name=key)
    if parsed.plan is None:
        fix = "Start it on its base, to have it copied again"
        return PlanParseResult(None, [Problem(f"the run's own copy is damaged. {fix}", str(copy))])
    return parsed


def with_hold_of_its_folder(run: RunRef, plan: Plan) -> Plan:
    """A spec that is run alone must not get round the `merge: manual` of the plan that it is in."""
    whole = run.enclosing_plan and read_plan(run.enclosing_plan, run.home.checkout).plan
    return replace(plan, manual_merge=True) if whole and whole.manual_merge else plan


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
