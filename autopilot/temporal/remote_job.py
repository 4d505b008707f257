"""One job, seen from the run: sends it out, follows it through outages, and brings it home."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import cached_property
from typing import TypeVar

from autopilot.core.base import Sha, show_duration
from autopilot.core.stops import Halt
from autopilot.engine.project import Project
from autopilot.jobs.commit import save_draft
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import AgentReport, Job, JobResult, OnProgress, Progress
from autopilot.jobs.output import Masking, end_of
from autopilot.jobs.supervisor_client import Stages
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import RepoStateDir
from autopilot.temporal.client import TemporalClient, WorkflowStatus
from autopilot.temporal.git_transport import GitTransport, RemoteResults
from autopilot.temporal.logs import LogCopy
from autopilot.temporal.messages import Heartbeat, JobRef, ResultRef

LOOK_EVERY = 1.0  # at a job's progress. Its end is not waited for this way
LEAST_PATIENCE = 60.0  # whatever `max_wait` says: a failover takes time, and so does a cancel
PICK_UP = 2.0  # a job that has lain for less than this is not said to be waiting
_TICKET = "ticket.json"

T = TypeVar("T")


class RemoteJob:
    def __init__(
        self,
        project: Project,
        server: TemporalClient,
        parcels: GitTransport,
        job: Job,
        tell: OnProgress,
    ) -> None:
        assert job.commit
        self._repo, self._settings = project.repo, project.settings
        self._server, self._parcels = server, parcels
        self._job, self._start, self._tell = job, job.commit, tell
        self._stages = Stages(job_folder(self._repo.home, job.id), Masking(project.secrets))
        self._log = LogCopy(self._stages.log)
        self._anchor = f"{job.id}.parcels"
        self._beat: Heartbeat | None = None
        self._just_sent = False
        self._moved = time.monotonic()  # when a worker was last seen at it
        self._cancelled_at: float | None = None

    @staticmethod
    def was_sent(home: RepoStateDir, job_id: str) -> bool:
        return (job_folder(home, job_id) / _TICKET).exists()

    @property
    def under_way(self) -> bool:
        return self.was_sent(self._repo.home, self._job.id)

    @property
    def cancelled(self) -> bool:
        return self._stages.cancelled

    @cached_property
    def _ticket(self) -> JobRef:
        return JobRef(**json.loads((self._stages.folder / _TICKET).read_bytes()))

    async def send(self) -> None:
        order = await self._parcels.send_order(self._job, self._start)
        ticket = JobRef(
            self._job.id, order, self._job.timeout, self._settings.runner.heartbeat_timeout
        )
        write_atomically(self._stages.folder / _TICKET, json.dumps(asdict(ticket)))
        self._just_sent = True

    async def result(self) -> JobResult:
        """With its commit anchored, and its log in the job's folder."""
        if self.under_way:
            receipt = await self._patiently(self._follow)
            result = await self._patiently(lambda: self._collect(receipt))
        else:
            result = await self._without_delivery(None)
        if result.commit:
            await self._repo.pin_ref(self._job.id, result.commit)
        await self._repo.unpin_refs(self._anchor)
        return result

    async def _patiently(self, step: Callable[[], Awaitable[T]]) -> T:
        """Rides out an outage: a Halt makes the engine give up a job that may be going well."""
        while True:
            try:
                return await step()
            except Halt as halt:
                if halt.stop.kind != "wait" or self.cancelled:  # nobody waits for a cancel
                    raise
                self._stall(halt.stop.reason)
            await asyncio.sleep(LOOK_EVERY)

    def _stall(self, reason: str) -> None:
        patience = max(self._settings.limits.max_wait, LEAST_PATIENCE)
        if time.monotonic() - self._moved > patience:
            raise Halt("person", f"stalled for {show_duration(patience)}: {reason}")
        self._tell(Progress(reason, waiting=True))

    async def _follow(self) -> ResultRef | None:
        """Until the job is over."""
        if not await self._enqueue():
            return None
        ending = asyncio.create_task(self._server.receipt(self._job.id))
        try:
            while not ending.done():
                if standing := await self._server.standing(self._ticket):
                    await self._heed(standing)
                await asyncio.wait([ending], timeout=LOOK_EVERY)
            return ending.result()
        finally:
            ending.cancel()
            await asyncio.gather(ending, return_exceptions=True)

    async def _enqueue(self) -> bool:
        """False if the server does not know the job, and need not."""
        just_sent, self._just_sent = self._just_sent, False
        if not just_sent:
            if await self._server.standing(self._ticket):
                return True
            # The server forgets a job some time after it ends, but its result is still out there.
            if (await self._shelf()).deliveries:
                return False
        if self.cancelled:
            return False
        await self._server.start(self._ticket)
        return True

    async def _heed(self, standing: WorkflowStatus) -> None:
        if beat := standing.beat:
            self._beat = beat
            self._log.extend(beat)
        if standing.over:
            return
        if standing.held:
            self._moved = time.monotonic()
            beat = beat or Heartbeat(worker="", attempt=0)
            self._tell(Progress(beat.activity or "starting", beat.cost_usd, beat.worker or None))
        if self.cancelled:
            await self._stop(standing)
        elif time.monotonic() - self._moved > PICK_UP:
            self._stall(_unheld(standing, self._settings.runner.task_queue))

    async def _stop(self, standing: WorkflowStatus) -> None:
        if not standing.held:
            await self._server.withdraw(self._job.id)
        elif self._cancelled_at is None:
            await self._server.cancel(self._job.id)
            self._cancelled_at = time.monotonic()
        elif (now := time.monotonic()) - self._cancelled_at > LEAST_PATIENCE:
            reason = f"a worker was told to stop {show_duration(now - self._cancelled_at)} ago"
            raise Halt("wait", f"{reason}, and has not sent its edits", until=time.time())

    async def _collect(self, receipt: ResultRef | None) -> JobResult:
        if receipt and receipt.fault:
            fault = f"worker {receipt.worker}: {receipt.fault}"
            if not self.cancelled:  # as a result, it would pass for a check that the PR failed
                raise Halt("person", fault)
            self._stages.note(fault)
            return await self._without_delivery(receipt)
        shelf = await self._shelf()
        # With a receipt, whatever other attempts delivered came too late.
        chosen = receipt.delivery if receipt else shelf.best()
        delivery = shelf.deliveries.get(Sha(chosen or ""))
        if delivery is None:
            return await self._without_delivery(receipt)
        result = delivery.result
        if result.commit:
            await self._parcels.fetch_large_files(result.commit)
        if result.ending == "cancelled" and not self.cancelled:  # it was its worker that stopped
            result.ending = "lost"
        self._log.replace(delivery.log)
        return result

    async def _shelf(self) -> RemoteResults:
        return await self._parcels.shelf(self._ticket, self._anchor)

    async def _without_delivery(self, receipt: ResultRef | None) -> JobResult:
        source, keep = receipt or self._beat, self._job.keep
        result = JobResult(ending="cancelled", worker=source.worker if source else None)
        if not self.cancelled:
            result.ending = "lost"
            self._stages.note("No worker saw this job through")
        if self._beat and self._beat.cost_usd:  # spent all the same
            cost = self._beat.cost_usd
            result.report = AgentReport(outcome="crashed", detail="no result came", cost_usd=cost)
        if keep:  # the edits that it was to carry on from
            result.commit = await save_draft(self._repo, keep, await self._repo.tree(self._start))
        result.output = end_of(self._stages.log)
        return result


def _unheld(standing: WorkflowStatus, queue: str) -> str:
    if standing.beat:
        return f"{standing.beat.worker} dropped the job, and no worker has taken it over yet"
    if standing.queued:
        return f"no worker on task queue {queue} is free. Add one with `autopilot worker`"
    return f"no worker is on task queue {queue}. Start one in a clone with `autopilot worker`"
