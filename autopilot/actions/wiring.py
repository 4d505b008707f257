"""Chooses the runner and the forge that the settings ask for."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager

from autopilot.agents.registry import CliHarness
from autopilot.core.problems import BadInput, Problem
from autopilot.engine.context import Outfit
from autopilot.engine.project import Project, missing_extra
from autopilot.forges.factory import open_forge
from autopilot.forges.local import LocalForge
from autopilot.hooks.playbook_runs import start_playbook
from autopilot.jobs.job import Runner
from autopilot.jobs.journal import Event
from autopilot.jobs.local import LocalRunner
from autopilot.storage.state_paths import SETTINGS


@asynccontextmanager
async def open_outfit(
    project: Project, listener: Callable[[Event], None] | None = None, *, offline: bool = False
) -> AsyncIterator[Outfit]:
    """`offline` is for work that must not need the forge or its token, such as steering."""
    repo, settings = project.repo, project.settings
    # Each git command waits in a thread, and a slow push must not hold up the others.
    threads = ThreadPoolExecutor(2 * settings.max_parallel + 8)
    asyncio.get_running_loop().set_default_executor(threads)
    async with AsyncExitStack() as stack:
        forge = (
            LocalForge(repo) if offline else await open_forge(repo, settings.forge, project.token)
        )
        stack.push_async_callback(forge.close)
        runner = _runner(project)
        stack.push_async_callback(runner.close)
        yield Outfit(project, runner, forge, listener, start_playbook)


def _runner(project: Project) -> Runner:
    if project.settings.runner.kind == "temporal":
        if fault := missing_extra("temporalio", "temporal"):
            raise BadInput(Problem(fault, SETTINGS))
        from autopilot.temporal.runner import TemporalRunner

        return TemporalRunner(project)
    harness = CliHarness(project.settings, project.repo.checkout)
    return LocalRunner(project.repo, project.settings, harness, project.secrets)
