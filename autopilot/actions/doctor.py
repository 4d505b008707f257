"""doctor: tries what a night's run will need, while somebody is there to mend it."""

import re
from collections.abc import AsyncIterator
from pathlib import Path

from autopilot.actions.wiring import open_outfit
from autopilot.agents.selection import missing_agents
from autopilot.core.problems import BadInput, errors
from autopilot.core.stops import Halt
from autopilot.core.text import tail
from autopilot.engine.context import Outfit, scratch_workshop
from autopilot.engine.project import Project, open_project
from autopilot.forges.forge import Diagnosis
from autopilot.gates.gate_context import GateContext
from autopilot.gates.verifier import repository_criteria
from autopilot.git.command import Git
from autopilot.jobs.sandbox import sandbox_error
from autopilot.storage.state_paths import SETTINGS

_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`


async def examine(checkout: Path) -> AsyncIterator[Diagnosis]:
    version = await Git(checkout)("version")
    recent = tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_GIT
    yield Diagnosis(recent, version + ("" if recent else " is too old. Install 2.38 or newer"))
    try:
        project = await open_project(checkout, runs_agents=False)
        for finding in _settings(project):
            yield finding
        async with open_outfit(project) as outfit:
            for finding in await outfit.forge.diagnose(project.base):
                yield finding
            yield await _try_verify(outfit)
    except BadInput as fault:
        for problem in errors(fault.problems):
            yield Diagnosis(False, str(problem))
    except Halt as halt:
        yield Diagnosis(False, halt.stop.reason)


def _settings(project: Project) -> list[Diagnosis]:
    settings, checkout = project.settings, project.repo.checkout
    exists = (checkout / SETTINGS).exists()
    found = [
        Diagnosis(True, f"{SETTINGS} is valid" if exists else f"no {SETTINGS}; defaults apply")
    ]
    problems = list(project.warnings)
    if settings.runner.kind == "local":
        problems += missing_agents(settings, checkout)
        if not errors(problems):
            names = ", ".join(settings.agents)
            found.append(Diagnosis(True, f"agents: {names} (found; their logins were not tried)"))
        if settings.sandbox:
            fault = sandbox_error()
            found.append(Diagnosis(fault is None, fault or "the sandbox works"))
    return found + [Diagnosis(problem.level == "warning", str(problem)) for problem in problems]


async def _try_verify(outfit: Outfit) -> Diagnosis:
    """In a fresh worktree, as a run would: what works in the checkout may lack `setup` there."""
    project = outfit.project
    criteria = repository_criteria(project.settings)
    if not criteria:
        return Diagnosis(True, "warning: `verify` is not set, so only each PR's criteria test it")
    tip = await outfit.forge.tip(project.base)
    if tip is None:
        return Diagnosis(False, f"there is no branch {project.base} to try `verify` on. Set `base`")
    async with scratch_workshop(outfit) as shop:
        subject = GateContext("", tip, shop.dispatcher.job_id("doctor", "verify"))
        [verdict] = await shop.verifier.verify(criteria, subject)
    where = f"on {project.base}, in a fresh worktree"
    if verdict.passed:
        return Diagnosis(True, f"verify passes {where}")
    fix = "Mend it, or give `setup` and `copy` what it lacks"
    return Diagnosis(
        False, f"verify fails {where}: {verdict.reason}. {fix}\n{tail(verdict.output, 1500)}"
    )
