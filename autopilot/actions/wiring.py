"""Opens the forge and the job runner that the settings ask for."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

from autopilot.agents.registry import AdapterRegistry
from autopilot.core.problems import BadInput, Problem
from autopilot.engine.context import RunContext, open_context
from autopilot.engine.project import Project, missing_extra, open_project
from autopilot.forges.factory import open_forge
from autopilot.forges.forge import Forge
from autopilot.forges.local import LocalForge
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder, job_is_running
from autopilot.jobs.job import Runner
from autopilot.jobs.journal import Journal, OnEvent
from autopilot.jobs.local import LocalRunner
from autopilot.jobs.spending import PLANNING, SpendingLog
from autopilot.runs.control import AlreadyRunning, take_control
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import SETTINGS, RepoStateDir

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
    project: Project, on_event: OnEvent | None = None, *, offline: bool = True, account: str = ""
) -> AsyncIterator[RunContext]:
    """It leaves nothing behind but what its agents cost, which is charged to `account`."""
    run = ScratchRun(project.repo.home, f"scratch-{secrets.token_hex(4)}")
    async with connect(project, offline=offline) as (forge, runner):
        if account:
            await _stop_killed_planners(project, runner)
        with take_control(run):  # so that `clean` can tell it from a dead one
            async with open_context(project, forge, runner, run, run.name, on_event) as ctx:
                ctx.dispatcher.ledger.plan_for(account or run.name)
                try:
                    yield ctx
                finally:
                    await ctx.dispatcher.stop()
                    await ctx.notifier.close()
                    run.remove()


async def count_killed_planners(checkout: Path) -> None:
    """For `clean`, before it removes the logs that say what they cost."""
    home = RepoStateDir(checkout)
    if _killed_planners(home, ended=True):
        with suppress(BadInput):  # their cost then stays as it was last seen
            project = await open_project(checkout, runs_agents=False)
            async with connect(project, offline=True) as (_, runner):
                await _stop_killed_planners(project, runner, ended=True)


async def _stop_killed_planners(project: Project, runner: Runner, *, ended: bool = False) -> None:
    """Nobody will read their answers, and until they are collected their cost is not known."""
    for run in _killed_planners(project.repo.home, ended=ended):
        with suppress(AlreadyRunning), take_control(run, timeout=0):
            await Dispatcher(run.name, run.home, runner, Journal(run.folder), slots=1).stop()


def _killed_planners(home: RepoStateDir, *, ended: bool) -> set[ScratchRun]:
    """With `ended`, only those whose agents have ended too."""
    jobs = (each.job for each in SpendingLog(home).open_charges() if each.node == PLANNING)
    names = (job.partition("/")[0] for job in jobs if not (ended and job_is_running(home, job)))
    return {run for name in names if not (run := ScratchRun(home, name)).running}


def _runner(project: Project) -> Runner:
    if project.settings.runner.kind == "temporal":
        if error := missing_extra("temporalio", "temporal"):
            raise BadInput(Problem(error, SETTINGS))
        from autopilot.temporal.runner import TemporalRunner

        return TemporalRunner(project)
    adapters = AdapterRegistry(project.settings, project.repo.checkout)
    return LocalRunner(project.repo, project.settings, adapters, project.secrets)
