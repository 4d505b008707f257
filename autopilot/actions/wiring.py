"""Opens the forge and the job runner that the settings ask for."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path

from autopilot.agents.registry import AdapterRegistry
from autopilot.core.problems import BadInput, Problem
from autopilot.engine.context import RunContext, open_context
from autopilot.engine.project import Project, missing_extra
from autopilot.forges.factory import open_forge
from autopilot.forges.forge import Forge
from autopilot.forges.local import LocalForge
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import Runner
from autopilot.jobs.journal import OnEvent
from autopilot.jobs.local import LocalRunner
from autopilot.runs.control import take_control
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import SETTINGS

SCRATCH = "scratch"


@asynccontextmanager
async def connect(
    project: Project, *, offline: bool = False
) -> AsyncIterator[tuple[Forge, Runner]]:
    """`offline` is for work that must not need the forge or its token, such as `cancel`."""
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
        yield forge, runner


class ScratchRun(RunRef):
    """Read-only work that nobody will resume, such as planning."""

    @cached_property
    def folder(self) -> Path:
        return self.home.folder / SCRATCH / self.name

    def remove(self) -> None:
        shutil.rmtree(job_folder(self.home, self.name), ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)


@asynccontextmanager
async def scratch_context(
    project: Project, on_event: OnEvent | None = None, *, offline: bool = True
) -> AsyncIterator[RunContext]:
    """It leaves nothing behind."""
    run = ScratchRun(project.repo.home, f"scratch-{secrets.token_hex(4)}")
    async with connect(project, offline=offline) as (forge, runner):
        with take_control(run):  # so that `clean` can tell it from a dead one
            async with open_context(project, forge, runner, run, run.name, on_event) as ctx:
                try:
                    yield ctx
                finally:
                    await ctx.dispatcher.stop()
                    await ctx.notifier.close()
                    run.remove()


def _runner(project: Project) -> Runner:
    if project.settings.runner.kind == "temporal":
        if error := missing_extra("temporalio", "temporal"):
            raise BadInput(Problem(error, SETTINGS))
        from autopilot.temporal.runner import TemporalRunner

        return TemporalRunner(project)
    adapters = AdapterRegistry(project.settings, project.repo.checkout)
    return LocalRunner(project.repo, project.settings, adapters, project.secrets)
