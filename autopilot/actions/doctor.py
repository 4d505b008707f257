"""doctor: checks what an unattended run will need, while somebody is there to fix it."""

import os
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import get_args

from autopilot.actions.commit_trial import try_commit, try_forge_rules
from autopilot.actions.doctor_verify import VerifyTrial
from autopilot.actions.wiring import scratch_context
from autopilot.agents.accounts import billed_accounts
from autopilot.agents.budgets import budget_warnings
from autopilot.agents.selection import candidates, missing_agents
from autopilot.core.base import Role
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.stops import Halt
from autopilot.engine.context import RunContext
from autopilot.engine.project import Project, open_project
from autopilot.forges.forge import Diagnosis
from autopilot.gates.verifier import repository_criteria
from autopilot.git.command import Git
from autopilot.jobs.sandbox import sandbox_error
from autopilot.scheduler.service import launchd_warnings
from autopilot.storage.state_paths import SETTINGS, RepoStateDir

_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
_NO_VERIFY = "`verify` is not set, so only each PR's criteria test it"


async def diagnose(checkout: Path) -> AsyncIterator[Diagnosis]:
    version = await Git(checkout)("version")
    recent = tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_GIT
    yield Diagnosis(recent, version + ("" if recent else " is too old. Install 2.38 or newer"))
    try:
        project = await open_project(checkout, runs_agents=False)
        for finding in _check_settings(project):
            yield finding
        for finding in await _check_accounts(project):
            yield finding
        async with scratch_context(project, offline=False) as ctx:
            for finding in await ctx.forge.diagnose(project.base_branch):
                yield finding
            for finding in await try_forge_rules(ctx):
                yield finding
            async for finding in _try_verify(ctx):
                yield finding
            async for finding in try_commit(ctx):
                yield finding
    except BadInput as error:
        for problem in errors(error.problems):
            yield Diagnosis(False, str(problem))
    except Halt as halt:
        yield Diagnosis(False, halt.stop.reason)


def _check_settings(project: Project) -> list[Diagnosis]:
    settings, checkout = project.settings, project.repo.checkout
    exists = (checkout / SETTINGS).exists()
    text = f"{SETTINGS} is valid" if exists else f"no {SETTINGS}; defaults apply"
    found = [Diagnosis(True, text)]
    problems = [*project.warnings, *launchd_warnings(checkout), *_space_warnings(project.repo.home)]
    if settings.runner.kind == "local":
        problems += missing_agents(settings, checkout)
        if not errors(problems):
            names = ", ".join(settings.agents)
            found.append(Diagnosis(True, f"agents: {names} (found; `demo --live` tries them)"))
        if settings.sandbox:
            error = sandbox_error()
            found.append(Diagnosis(error is None, error or "the sandbox works"))
    return found + [_diagnosis(problem) for problem in problems]


def _space_warnings(home: RepoStateDir) -> list[Problem]:
    home.create()
    fix = (
        "It moves once it is empty"
        if " " not in str(Path.home())
        else "Set XDG_STATE_HOME to a path with none"
    )
    message = (
        f"jobs run in {home.worktrees}, and the space in that breaks some build scripts. {fix}"
    )
    return [Problem(message, level="warning")] if " " in str(home.worktrees) else []


async def _check_accounts(project: Project) -> list[Diagnosis]:
    """An agent with no login fails it only if some role has no other."""
    settings = project.settings
    if settings.runner.kind != "local":
        return []
    inherited = project.secrets.scrub(os.environ)
    accounts = await billed_accounts(settings, project.repo.checkout, inherited)
    working = {name for name, account in accounts.items() if account.level != "error"}
    lists = (candidates(settings, role) for role in get_args(Role))
    needed = {name for names in lists if working.isdisjoint(names) for name in names}
    return [
        Diagnosis(name not in needed, f"{name}: {account.text}", warning=account.level != "ok")
        for name, account in accounts.items()
    ] + [_diagnosis(problem) for problem in budget_warnings(settings, inherited)]


def _diagnosis(problem: Problem) -> Diagnosis:
    only_a_warning = problem.level == "warning"
    return Diagnosis(only_a_warning, str(problem), warning=only_a_warning)


async def _try_verify(ctx: RunContext) -> AsyncIterator[Diagnosis]:
    """In a fresh worktree, as a run would: what works in the checkout may lack `setup` there."""
    if not (criteria := repository_criteria(ctx.settings)):
        yield _diagnosis(Problem(_NO_VERIFY, level="warning"))
    elif tip := await ctx.forge.tip(ctx.base_branch):
        async for finding in VerifyTrial(ctx, criteria[0], tip).run():
            yield finding
    else:
        yield Diagnosis(
            False, f"there is no branch {ctx.base_branch} to try `verify` on. Set `base`"
        )
