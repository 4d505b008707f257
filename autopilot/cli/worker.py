"""The command `worker`."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from autopilot.agents import selection
from autopilot.agents.registry import AdapterRegistry
from autopilot.cli.resolve import here
from autopilot.cli.terminal import ExitStatus, say, say_stderr
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.stops import Halt
from autopilot.engine.project import Project, missing_extra, open_project
from autopilot.jobs.local import LocalRunner
from autopilot.jobs.sandbox import sandbox_error
from autopilot.storage.state_paths import SETTINGS


def worker(*, slots: int | None = None) -> int:
    """Take jobs from Temporal and run them in this clone, until stopped.

    Example: `autopilot worker --slots 8`

    Args:
        slots: How many jobs to run at a time. Default: `max_parallel`.
    """
    if error := missing_extra("temporalio", "temporal"):
        raise BadInput(error)
    if slots is not None and slots < 1:
        raise BadInput(f"--slots must be 1 or more, not {slots}")
    return asyncio.run(_work(here().checkout, slots))


async def _work(checkout: Path, slots: int | None) -> int:
    project = await _open(checkout)
    project.repo.home.create()
    try:
        lock = FileLock(project.repo.home.folder / "worker.lock").acquire(blocking=False)
    except Timeout:
        say_stderr("A worker is already running in this clone. Give it more --slots instead")
        return ExitStatus.ALREADY_RUNNING
    with lock:
        await _serve(project, slots or project.settings.max_parallel)
    return ExitStatus.OK


async def _open(checkout: Path) -> Project:
    """A worker that could run nothing must not take jobs from those that can."""
    project = await open_project(checkout, runs_agents=False)
    settings = selection.on_this_machine(project.settings)
    causes = []
    if settings.runner.kind != "temporal":
        causes.append("a worker needs a server. Set `runner: {kind: temporal, address: HOST:PORT}`")
    remote = settings.runner.remote
    if not await project.repo.config(f"remote.{remote}.url"):
        causes.append(
            f"there is no git remote named {remote}. "
            f"Run `git remote add {remote} URL`, or set runner.remote"
        )
    if settings.sandbox and (error := sandbox_error()):
        causes.append(error)
    problems = [Problem(cause, SETTINGS) for cause in causes]
    problems += selection.missing_agents(settings, checkout)
    if errors(problems):
        raise BadInput(*problems)
    say_stderr(*problems)
    return replace(project, settings=settings)


async def _serve(project: Project, slots: int) -> None:
    from autopilot.temporal.worker import Worker

    repo, settings, loop = project.repo, project.settings, asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(2 * slots + 8))  # each git command takes a thread
    runner = LocalRunner(repo, settings, AdapterRegistry(settings, repo.checkout), project.secrets)
    temporal_worker = Worker(project, runner, say)

    def stop(number: int) -> None:
        say("Stopping, and passing the running jobs to other workers")
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait
        temporal_worker.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    try:
        await temporal_worker.serve(slots)
    except Halt as halt:
        raise BadInput(halt.stop.reason) from None
    finally:
        await runner.close()
