"""The one context: everything that a run, the planner or `doctor` works with."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, fields

from autopilot.agents.invoker import AgentInvoker
from autopilot.config.secrets import notify_urls
from autopilot.core.base import Sha
from autopilot.core.job_refs import JobRefs
from autopilot.engine.merge_queue import MergeQueue
from autopilot.engine.project import Project
from autopilot.forges.forge import Forge
from autopilot.gates.verifier import Verifier
from autopilot.git.checkouts import release_abandoned_locks
from autopilot.git.hooks import HookFinder
from autopilot.git.worktrees import repair_worktrees
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.job import Runner
from autopilot.jobs.journal import Journal, OnEvent
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.runs.notifications import Notifier
from autopilot.runs.run_spec import RunOptions
from autopilot.storage.async_locks import SharedLock


@dataclass
class SeenOnBase:
    """The base as last looked at, and the merged commits whose work it held."""

    tip: Sha | None = None
    commits: set[Sha] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True)
class RunContext(Project):
    run: RunRef
    options: RunOptions
    forge: Forge
    runner: Runner
    journal: Journal
    dispatcher: Dispatcher
    invoker: AgentInvoker
    verifier: Verifier
    inbox: Inbox
    notifier: Notifier
    merge_lock: SharedLock
    git_hooks: HookFinder
    attended: bool = False  # a person has just started it, and may have fixed something
    merge_queue: MergeQueue = field(default_factory=MergeQueue)
    # The plan's work as found on the base; filled on first use.
    trailers: dict[str, dict[Sha, str]] = field(default_factory=dict)
    seen_on_base: SeenOnBase = field(default_factory=SeenOnBase)
    # By branch: held while a PR targets it, and while it is moved or deleted.
    branch_locks: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def refs_on(self, branch: str, base: Sha) -> JobRefs:
        name, remote = self.base_branch, self.settings.forge.remote
        base_refs = (f"refs/heads/{name}", f"refs/remotes/{remote}/{name}")
        # A playbook's task sits on earlier tasks, whose work `git diff main` must show.
        is_playbook = self.run.kind == "playbook"
        return JobRefs(branch=branch, base=base, base_refs=() if is_playbook else base_refs)


@asynccontextmanager
async def open_context(
    project: Project,
    forge: Forge,
    runner: Runner,
    run: RunRef,
    jobs_name: str,
    on_event: OnEvent | None = None,
    options: RunOptions | None = None,
) -> AsyncIterator[RunContext]:
    """Hold the run's lock. `jobs_name` begins each job's id, and must be this run's alone."""
    repo, settings = project.repo, project.settings
    await repair_worktrees(repo)  # a half-made one breaks every fetch
    await release_abandoned_locks(repo)
    journal = Journal(run.folder, on_event)
    dispatcher = Dispatcher(jobs_name, repo.home, runner, journal, slots=settings.max_parallel)
    dispatcher.ledger.budget_usd = settings.limits.budget_usd
    dispatcher.ledger.daily_budget_usd = settings.limits.daily_budget_usd
    invoker = AgentInvoker(settings, repo.checkout, dispatcher)
    notifier = Notifier(notify_urls(settings, os.environ), run.folder, journal, settings.forge)
    try:
        yield RunContext(
            **{each.name: getattr(project, each.name) for each in fields(Project)},
            run=run,
            options=options or RunOptions(),
            forge=forge,
            runner=runner,
            journal=journal,
            dispatcher=dispatcher,
            invoker=invoker,
            verifier=Verifier(repo, settings, dispatcher, invoker, run.folder),
            inbox=Inbox(repo.home, notifier.tell_about),
            notifier=notifier,
            merge_lock=SharedLock(repo.home.folder / "merge.lock"),
            git_hooks=HookFinder(repo),
        )
    finally:
        await notifier.close()
