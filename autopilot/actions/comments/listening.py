"""When comments are read: around and during a run, and for the daemon and `tick`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from autopilot.actions.comments.exchange import Exchange
from autopilot.actions.comments.survey import survey
from autopilot.core.problems import InfrastructureError
from autopilot.core.retry import backoff
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.project import Project, open_project
from autopilot.forges.factory import open_tracker
from autopilot.forges.tracker import Tracker
from autopilot.git.repository import Repository
from autopilot.jobs.journal import Event, OnEvent
from autopilot.runs.comment_ledger import Ledger, comments_folder, read_ledger, write_ledger
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.runs.origin import scheduled_origin
from autopilot.runs.run_spec import Origin
from autopilot.scheduler.comment_listener import is_daemon_running
from autopilot.scheduler.schedules import read_schedules
from autopilot.storage.async_locks import holding
from autopilot.storage.state_paths import RepoStateDir, modified

_GLANCE = 0.1  # seconds between looks at the inbox, so that a question is shown at once
_SHORTEST_POLL = 0.5
_LONGEST_PAUSE = 900  # after failures
_LONGEST_DELAY = 20  # of a run's start or end
_DELAY_OF_A_STOP = 2
_LIFETIME = 3600  # after which the daemon starts another, with the settings as they are then


class Listener:
    """Any number may listen to one repository. They take turns, and share its ledger."""

    def __init__(self, project: Project, tracker: Tracker, say: Callable[[str], None]) -> None:
        self._project, self._tracker, self._say = project, tracker, say
        self._home, self._said = project.repo.home, ""
        self._exchange: Exchange | None = None
        self._inbox_at = 0.0

    @property
    def is_acting(self) -> bool:
        return bool(self._exchange and self._exchange.is_acting)

    async def exchange(self, *, read: bool = True) -> bool:
        """Whether anything still waits."""
        async with _ledger_lock(self._home):
            self._inbox_at = modified(self._home.inbox)
            self._exchange = Exchange(self._project, self._tracker, self.report)
            await self._exchange.run(read=read)
            return self._exchange.ledger.is_waiting

    async def pause(self, failures: int, is_over: Callable[[], bool]) -> None:
        """Until the next poll, or until the inbox has changed."""
        poll = max(self._project.settings.forge.poll, _SHORTEST_POLL)
        end = time.monotonic() + backoff(failures, first=poll, longest=max(poll, _LONGEST_PAUSE))
        while time.monotonic() < end and not is_over():
            await asyncio.sleep(_GLANCE)
            if modified(self._home.inbox) != self._inbox_at and not failures:
                return

    def report(self, failure: Exception) -> None:
        said = one_line(self._project.secrets.mask(str(failure)), 400) or type(failure).__name__
        if said != self._said:
            self._say(f"comments on the forge have to wait: {said}")
        self._said = said


@asynccontextmanager
async def listening(project: Project, run: RunRef, on_event: OnEvent | None) -> AsyncIterator[None]:
    """Around a run and its lock: answers are taken before it starts, and shown after it ends."""
    if not (tracker := open_tracker(project.repo, project.settings.forge, project.token)):
        yield
        return

    def say(text: str) -> None:
        if on_event:
            on_event(Event(time.time(), "", "note", text))

    listener, begun, over = Listener(project, tracker, say), asyncio.Event(), asyncio.Event()

    async def succeeds(*, read: bool) -> bool:
        try:
            await listener.exchange(read=read)
        except Exception as failure:  # whatever the forge answers, it must not fail the run
            listener.report(failure)
            return False
        return True

    async def listen() -> None:
        failures = 0
        while not over.is_set():
            failures = 0 if await succeeds(read=True) else failures + 1
            begun.set()
            await listener.pause(failures, over.is_set)
        await succeeds(read=False)

    task = asyncio.create_task(listen())
    try:
        await _wait_for(begun.is_set, listener)
        yield
        over.set()
        if (spec := run.spec()) and spec.ending in ("cancelled", "unfinished"):
            await asyncio.wait([task], timeout=_DELAY_OF_A_STOP)
        else:
            await _wait_for(task.done, listener)
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await tracker.close()


async def _wait_for(condition: Callable[[], bool], listener: Listener) -> None:
    """Not for a forge that hangs, but for as long as a command takes: a planner is being paid."""
    end = time.monotonic() + _LONGEST_DELAY
    while not condition() and time.monotonic() < end:
        await asyncio.sleep(0.01)
        if listener.is_acting:
            end = time.monotonic() + _LONGEST_DELAY


async def sync(home: RepoStateDir, say: Callable[[str], None], *, follow: bool = False) -> None:
    """One exchange. With `follow`, more of them while anything waits and the daemon lives."""
    found = survey(home)
    origin = found.latest or await _scheduled_origin(home)
    project = await open_project(home.checkout, runs_agents=False, earlier=origin)
    if not (tracker := open_tracker(project.repo, project.settings.forge, project.token)):
        say("The forge is local, so there are no comments. Answer with `autopilot approve`")
        if read_ledger(home) or any(item.issue for item in Inbox(home).waiting()):
            async with _ledger_lock(home):  # it was hosted once, and the daemon must stop asking
                write_ledger(home, Ledger(seen=sorted(found.stops)))
        return
    listener, failures, end = Listener(project, tracker, say), 0, time.monotonic() + _LIFETIME

    def is_over() -> bool:
        return time.monotonic() > end or not is_daemon_running()

    try:
        while True:
            try:
                if not (await listener.exchange() and follow):
                    return
                failures = 0
            except Halt as halt:
                if not (follow and halt.stop.kind == "wait"):
                    raise InfrastructureError(project.secrets.mask(halt.stop.reason)) from None
                listener.report(halt)
                failures += 1
            await listener.pause(failures, is_over)
            if is_over():
                return
    finally:
        await tracker.close()


async def _scheduled_origin(home: RepoStateDir) -> Origin | None:
    """A question about an issue belongs to no run, and the checkout may be on any branch."""
    branches = (each.branch for each in read_schedules()[0] if each.home == home)
    return await scheduled_origin(Repository(home.checkout), next(filter(None, branches), None))


def _ledger_lock(home: RepoStateDir) -> AbstractAsyncContextManager[None]:
    home.create()
    comments_folder(home).mkdir(exist_ok=True)
    return holding(comments_folder(home) / "ledger.lock")
