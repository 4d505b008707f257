"""A worker: takes jobs from Temporal, and runs them in its own clone with its own settings."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker as TemporalWorker

from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.project import Project
from autopilot.git.command import GitError
from autopilot.git.worktrees import delete, repair_worktrees
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import Runner
from autopilot.storage.state_paths import folder_name
from autopilot.temporal.attempt import ATTEMPTS, DEBT, Attempt, PendingDelivery, WorkerContext
from autopilot.temporal.client import TemporalClient
from autopilot.temporal.git_transport import GitTransport
from autopilot.temporal.messages import ACTIVITY, JobRef, ResultRef
from autopilot.temporal.workflow import JobWorkflow

BEAT_EVERY = 1.0  # at least. A cancel comes back with the answer to a heartbeat
_BEATS_PER_TIMEOUT = 10
KEPT_FOR = 7 * 86400  # an attempt's whole log and its edits


class Worker:
    """Only one may work in a clone: each takes the jobs that it finds there for orphans."""

    def __init__(self, project: Project, runner: Runner, say: Callable[[str], None]) -> None:
        self.name = f"{socket.gethostname()}:{project.repo.checkout.name}"
        self._project, self._say = project, say
        self._server = TemporalClient(project.settings.runner)
        self._bench = WorkerContext(
            self.name, project, runner, GitTransport(project), asyncio.Event()
        )
        self._attempts = job_folder(project.repo.home, ATTEMPTS)

    def stop(self) -> None:
        """`serve` stops its jobs, hands their edits on, and returns."""
        self._bench.closing.set()

    async def serve(self, slots: int) -> None:
        """Raises Halt if the server refuses this worker."""
        await repair_worktrees(self._project.repo)
        debts = [
            PendingDelivery.model_validate_json(f.read_bytes())
            for f in self._attempts.glob(f"*/{DEBT}")
        ]
        chores = asyncio.gather(self._tidy(), *map(self._end_orphan, debts))
        try:
            if client := await self._connect():
                async with self._polling(client, slots):
                    queue = self._project.settings.runner.task_queue
                    self._say(f"{self.name} takes jobs from {queue}, {slots} at a time")
                    await self._bench.closing.wait()
        finally:
            self.stop()
            await chores
            await self._bench.parcels.close()

    def _polling(self, client: Client, slots: int) -> TemporalWorker:
        return TemporalWorker(
            client,
            task_queue=self._project.settings.runner.task_queue,
            identity=self.name,
            workflows=[JobWorkflow],
            activities=[self._take],
            max_concurrent_activities=slots,
            max_cached_workflows=0,  # a cached workflow would wait for this worker when it is dead
            max_heartbeat_throttle_interval=timedelta(milliseconds=50),  # `_beating` sets the pace
        )

    async def _connect(self) -> Client | None:
        said = False
        while not self._bench.closing.is_set():
            try:
                await self._server.greet()
                return await self._server.client()
            except Halt as halt:
                if halt.stop.kind != "wait":
                    raise
                if not said:
                    self._say(f"{halt}. Trying again until it answers")
                said = True
            await self._rest(2)
        return None

    @activity.defn(name=ACTIVITY)
    async def _take(self, ticket: JobRef) -> ResultRef:
        info = activity.info()
        name = folder_name(ticket.job_id, f"{ticket.job_id} {info.workflow_run_id}")
        earlier_usd = info.heartbeat_details[0]["cost_usd"] if info.heartbeat_details else None
        local_id = f"{ATTEMPTS}/{name}-{info.attempt}"
        attempt = Attempt(self._bench, ticket, info.attempt, local_id, earlier_usd)
        self._say(f"{ticket.job_id}: attempt {info.attempt}")
        pace = min(BEAT_EVERY, ticket.heartbeat_timeout / _BEATS_PER_TIMEOUT)
        try:
            receipt = await self._beating(attempt, pace)
        except (Halt, GitError, OSError) as error:
            fault = one_line(self._project.secrets.mask(str(error)), 600)
            self._say(f"{ticket.job_id}: {fault}")
            if self._bench.closing.is_set():
                raise _hand_on(fault) from None
            return ResultRef(self.name, fault=fault)
        why = activity.cancellation_details()
        if attempt.cut_short and not (why and why.cancel_requested):
            self._say(f"{ticket.job_id}: handed on")
            raise _hand_on(f"{self.name} stopped working on it")
        self._say(f"{ticket.job_id}: delivered")
        return receipt

    async def _beating(self, attempt: Attempt, pace: float) -> ResultRef:
        work = asyncio.create_task(attempt.run())
        stopping = []
        while not work.done():
            activity.heartbeat(attempt.beat())
            try:
                await asyncio.wait([work], timeout=pace)
            except asyncio.CancelledError:
                # Cancelled by the run, given to another worker, or this one is shutting down.
                stopping.append(asyncio.create_task(attempt.stop()))
        await asyncio.gather(*stopping)
        activity.heartbeat(attempt.beat())  # the next attempt, if any, learns the cost from it
        return work.result()

    async def _end_orphan(self, debt: PendingDelivery) -> None:
        """What it delivers counts only if no later attempt has begun."""
        attempt = Attempt(self._bench, debt.ticket, debt.number, debt.job.id, debt.earlier_usd)
        try:
            await attempt.stop()
            await attempt.settle(debt)
        except (Halt, GitError, OSError) as error:
            self._say(f"{debt.ticket.job_id}: {error}")
        else:
            self._say(f"{debt.ticket.job_id}: ended what an earlier worker left running here")

    async def _tidy(self) -> None:
        while not self._bench.closing.is_set():
            for folder in list(self._attempts.glob("*")):
                with suppress(OSError, GitError):  # it is tried again in an hour
                    old = time.time() - folder.stat().st_mtime > KEPT_FOR
                    if old and not (folder / DEBT).exists():
                        local_id = f"{ATTEMPTS}/{folder.name}"
                        await self._project.repo.unpin_refs(local_id, f"{local_id}.parcels")
                        await asyncio.to_thread(delete, folder)
            await self._rest(3600)

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._bench.closing.wait(), seconds)


def _hand_on(why: str) -> ApplicationError:
    """Its edits are delivered already, so the next attempt need not wait for them."""
    return ApplicationError(
        why, next_retry_delay=timedelta(milliseconds=100), category=ApplicationErrorCategory.BENIGN
    )
