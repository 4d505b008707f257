"""A worker: takes jobs from Temporal, and runs them in its own clone with its own settings."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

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
from autopilot.storage.stored_json import read_stored
from autopilot.temporal.attempt import ATTEMPTS, PENDING, Attempt, PendingDelivery, WorkerContext
from autopilot.temporal.client import TemporalClient
from autopilot.temporal.git_transport import GitTransport, fetched_refs
from autopilot.temporal.workflow import ACTIVITY, JobRef, JobWorkflow, ResultRef

HEARTBEAT_EVERY = 1.0  # at least. A cancel comes back with the answer to a heartbeat
_HEARTBEATS_PER_TIMEOUT = 10
KEPT_FOR = 7 * 86400  # an attempt's whole log and its edits


class Worker:
    """Only one may work in a clone: each takes the jobs that it finds there for orphans."""

    def __init__(self, project: Project, runner: Runner, say: Callable[[str], None]) -> None:
        self.name = f"{socket.gethostname()}:{project.repo.checkout.name}"
        self._project, self._say = project, say
        self._server = TemporalClient(project.settings.runner)
        self._context = WorkerContext(self.name, project, runner, GitTransport(project))
        self._attempts = job_folder(project.repo.home, ATTEMPTS)

    def stop(self) -> None:
        """`serve` stops its jobs, delivers their edits, and returns."""
        self._context.closing.set()

    async def serve(self, slots: int) -> None:
        """Raises Halt if the server refuses this worker."""
        await repair_worktrees(self._project.repo)
        orphans = map(self._end_orphan, list(self._attempts.glob(f"*/{PENDING}")))
        background = asyncio.gather(self._remove_old_attempts(), *orphans)
        try:
            if client := await self._connect():
                async with self._polling(client, slots):
                    queue = self._project.settings.runner.task_queue
                    self._say(f"{self.name} takes jobs from {queue}, {slots} at a time")
                    await self._context.closing.wait()
        finally:
            self.stop()
            await background
            await self._context.transport.close()

    def _polling(self, client: Client, slots: int) -> TemporalWorker:
        return TemporalWorker(
            client,
            task_queue=self._project.settings.runner.task_queue,
            identity=self.name,
            workflows=[JobWorkflow],
            activities=[self._run_attempt],
            max_concurrent_activities=slots,
            max_cached_workflows=0,  # a cached workflow would wait for this worker when it is dead
            max_heartbeat_throttle_interval=timedelta(milliseconds=50),  # we set the pace ourselves
        )

    async def _connect(self) -> Client | None:
        announced = False
        while not self._context.closing.is_set():
            try:
                return await self._server.connect()
            except Halt as halt:
                if halt.stop.kind != "wait":
                    raise
                if not announced:
                    self._say(f"{halt}. Trying again until it answers")
                announced = True
            await self._sleep(2)
        return None

    @activity.defn(name=ACTIVITY)
    async def _run_attempt(self, ref: JobRef) -> ResultRef:
        info = activity.info()
        name = folder_name(ref.job_id, f"{ref.job_id} {info.workflow_run_id}")
        earlier_usd = info.heartbeat_details[0]["cost_usd"] if info.heartbeat_details else None
        local_id = f"{ATTEMPTS}/{name}-{info.attempt}"
        attempt = Attempt(self._context, ref, info.attempt, local_id, earlier_usd)
        self._say(f"{ref.job_id}: attempt {info.attempt}")
        pace = min(HEARTBEAT_EVERY, ref.heartbeat_timeout / _HEARTBEATS_PER_TIMEOUT)
        try:
            result_ref = await self._run_with_heartbeats(attempt, pace)
        except (Halt, GitError, OSError) as error:
            message = one_line(self._project.secrets.mask(str(error)), 600)
            self._say(f"{ref.job_id}: {message}")
            if self._context.closing.is_set():
                raise _retry_elsewhere(message) from None
            return ResultRef(self.name, fault=message)
        why = activity.cancellation_details()
        if attempt.interrupted and not (why and why.cancel_requested):
            self._say(f"{ref.job_id}: left to another attempt")
            raise _retry_elsewhere(f"{self.name} stopped working on it")
        self._say(f"{ref.job_id}: delivered")
        return result_ref

    async def _run_with_heartbeats(self, attempt: Attempt, pace: float) -> ResultRef:
        work = asyncio.create_task(attempt.run())
        stopping = []
        while not work.done():
            activity.heartbeat(attempt.heartbeat())
            try:
                await asyncio.wait([work], timeout=pace)
            except asyncio.CancelledError:
                # Cancelled by the run, given to another worker, or this one is shutting down.
                stopping.append(asyncio.create_task(self._context.runner.cancel(attempt.local_id)))
        await asyncio.gather(*stopping)
        activity.heartbeat(attempt.heartbeat())  # the next attempt, if any, learns the cost from it
        return work.result()

    async def _end_orphan(self, file: Path) -> None:
        """What it delivers counts only if no later attempt has begun."""
        local_id = f"{ATTEMPTS}/{file.parent.name}"
        pending = read_stored(file, PendingDelivery)
        name = pending.job_ref.job_id if pending else local_id
        try:
            await self._context.runner.cancel(local_id)
            if pending:  # else its edits stay in its worktree, from which `clean` saves them
                number, earlier_usd = pending.number, pending.earlier_usd
                attempt = Attempt(self._context, pending.job_ref, number, local_id, earlier_usd)
                await attempt.finish(pending.job)
            self._say(f"{name}: ended what an earlier worker left running here")
        except (Halt, GitError, OSError) as error:
            self._say(f"{name}: {error}")

    async def _remove_old_attempts(self) -> None:
        while not self._context.closing.is_set():
            for folder in list(self._attempts.glob("*")):
                with suppress(OSError, GitError):  # it is tried again in an hour
                    old = time.time() - folder.stat().st_mtime > KEPT_FOR
                    if old and not (folder / PENDING).exists():
                        local_id = f"{ATTEMPTS}/{folder.name}"
                        await self._project.repo.unpin_refs(local_id, fetched_refs(local_id))
                        await asyncio.to_thread(delete, folder)
            await self._sleep(3600)

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._context.closing.wait(), seconds)


def _retry_elsewhere(why: str) -> ApplicationError:
    """Its edits are delivered already, so the next attempt need not wait for them."""
    return ApplicationError(
        why, next_retry_delay=timedelta(milliseconds=100), category=ApplicationErrorCategory.BENIGN
    )
