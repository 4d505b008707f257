"""The parts that every kind of run works with: a plan, a playbook, or the planner."""

import os
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from autopilot.agents.invoker import AgentInvoker
from autopilot.config.secrets import notify_urls
from autopilot.engine.project import Project
from autopilot.forges.forge import Forge
from autopilot.gates.verifier import Verifier
from autopilot.git.worktrees import repair_worktrees
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder, job_is_running
from autopilot.jobs.job import Runner
from autopilot.jobs.journal import Event, Journal
from autopilot.runs.control import take_control
from autopilot.runs.identity import RunFolder
from autopilot.runs.inbox import Inbox
from autopilot.runs.notifications import Notifier
from autopilot.storage.state_paths import RepoStateDir

if TYPE_CHECKING:
    from autopilot.hooks.model import HookResult
    from autopilot.hooks.triggers import PlaybookRequest

_SCRATCH = "scratch"


@dataclass(frozen=True)
class Outfit:
    """What a run is handed. Whoever made the runner and the forge closes them."""

    project: Project
    runner: Runner
    forge: Forge
    listener: Callable[[Event], None] | None = None
    start_playbook: "Callable[[Outfit, PlaybookRequest], Awaitable[HookResult]] | None" = (
        None  # for hooks
    )
    no_merge: bool = False  # `--no-merge` also holds for the playbooks that hooks start


@dataclass(frozen=True)
class Workshop:
    outfit: Outfit
    folder: Path
    journal: Journal
    dispatcher: Dispatcher
    invoker: AgentInvoker
    verifier: Verifier
    inbox: Inbox
    notifier: Notifier


@asynccontextmanager
async def open_workshop(outfit: Outfit, folder: Path, name: str) -> AsyncIterator[Workshop]:
    """`folder` keeps the journal. `name` begins each job's id, and must be this run's alone."""
    repo, settings = outfit.project.repo, outfit.project.settings
    repo.home.create()
    folder.mkdir(parents=True, exist_ok=True)
    await repair_worktrees(repo)  # a half-made one breaks every fetch
    journal = Journal(folder, outfit.listener)
    dispatcher = Dispatcher(name, repo.home, outfit.runner, journal, slots=settings.max_parallel)
    dispatcher.budget_usd = settings.limits.budget_usd
    invoker = AgentInvoker(settings, repo.checkout, dispatcher)
    verifier = Verifier(repo, settings, dispatcher, invoker, folder)
    notifier = Notifier(notify_urls(settings, os.environ), folder, journal)
    try:
        yield Workshop(
            outfit, folder, journal, dispatcher, invoker, verifier, Inbox(repo.home), notifier
        )
    finally:
        await notifier.close()


@asynccontextmanager
async def scratch_workshop(outfit: Outfit) -> AsyncIterator[Workshop]:
    """For read-only work that nobody will resume, such as planning. It leaves nothing behind."""
    name = f"scratch-{secrets.token_hex(4)}"
    home = outfit.project.repo.home
    folder = home.folder / _SCRATCH / name
    with take_control(RunFolder(home, folder)):  # so that `clean` can tell it from a dead one
        async with open_workshop(outfit, folder, name) as shop:
            try:
                yield shop
            finally:
                await shop.dispatcher.stop()
                await shop.notifier.close()
                _remove_scratch(home, folder)


def remove_dead_scratch(home: RepoStateDir) -> int:
    """What scratch workshops left when they were killed. Returns how many it removed."""
    removed = 0
    for folder in list((home.folder / _SCRATCH).glob("*")):
        jobs = job_folder(home, folder.name).glob("*/*")
        busy = any(job_is_running(home, f"{folder.name}/{j.parent.name}/{j.name}") for j in jobs)
        if not (busy or RunFolder(home, folder).running):
            _remove_scratch(home, folder)
            removed += 1
    return removed


def _remove_scratch(home: RepoStateDir, folder: Path) -> None:
    shutil.rmtree(job_folder(home, folder.name), ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
