"""Reads the plan of a run, and checks it against the repository's settings."""

from autopilot.agents.personas import find_persona
from autopilot.config.yaml import read_yaml
from autopilot.core.flaky import VERIFY_QUICK
from autopilot.core.plan import Plan
from autopilot.core.problems import Problem
from autopilot.engine.project import Project
from autopilot.gates.reviewers import stale_names
from autopilot.plans.reader import PLAN_FILE, PlanParseResult, lone_spec_key, read_plan
from autopilot.runs.identity import RunRef


def read_plan_of(run: RunRef, *, from_own_copy: bool = False) -> PlanParseResult:
    """From the checkout, or else from the run's own copy: the user may be on another branch."""
    checkout, copy = run.home.checkout, run.own_copy
    missing = not (run.visible_state_file or run.lone_spec)
    if not ((from_own_copy or missing) and copy.exists()):
        return read_plan(run.path, checkout)
    key = lone_spec_key(run.path) if run.lone_spec else None
    parsed = read_plan(copy, checkout, folder_name=key)
    if parsed.plan is None:
        fix = "Start it on its base, to have it copied again"
        return PlanParseResult(None, [Problem(f"the run's own copy is damaged. {fix}", str(copy))])
    return parsed


def is_in_a_held_plan(run: RunRef, *, from_own_copy: bool) -> bool:
    """A spec that is run alone must not get round the `merge: manual` of the plan that it is in."""
    folder = run.own_copy.parent if from_own_copy and run.lone_spec else run.enclosing_plan
    data = read_yaml(folder / PLAN_FILE).data if folder and (folder / PLAN_FILE).exists() else None
    return isinstance(data, dict) and data.get("merge") == "manual"


def plan_problems(plan: Plan, project: Project) -> list[Problem]:
    settings, problems = project.settings, []
    for pr in plan.prs.values():
        if pr.branch == project.base_branch:
            message = f"{pr.id}'s branch is the base, {pr.branch}. Give it a branch of its own"
            problems.append(Problem(message, PLAN_FILE))
        if settings.verify_quick and any(each.id == VERIFY_QUICK for each in pr.criteria):
            message = (
                f"{pr.id} has a criterion `{VERIFY_QUICK}`, which that setting needs as its id"
            )
            problems.append(Problem(f"{message}. Choose another", PLAN_FILE))
        for name in stale_names(pr, settings, hosted=project.hosted):
            message = f"no reviewer named {name!r} is configured here, so it is passed over"
            problems.append(Problem(message, level="warning"))
    for name in dict.fromkeys(filter(None, (pr.subagent for pr in plan.prs.values()))):
        if not find_persona(name, settings, project.repo.checkout):
            message = f"the subagent {name!r} is unknown, so the default agent does its work"
            problems.append(Problem(message, PLAN_FILE, level="warning"))
    return list(dict.fromkeys(problems))
