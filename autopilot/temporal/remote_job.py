"""Runs one job on a Temporal worker and fetches its result, waiting out any outage."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from pydantic import RootModel

from autopilot.core.base import Sha, show_duration
from autopilot.core.retry import RetryPolicy, Tries
from autopilot.core.stops import Halt, Stop
from autopilot.engine.project import Project
from autopilot.jobs.commit import save_draft
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import AgentReport, Job, JobResult, OnProgress, Progress
from autopilot.jobs.log_files import Tail
from autopilot.jobs.output import Masking, end_of
from autopilot.jobs.retry import with_retries
from autopilot.jobs.supervisor_client import LOG_BYTES, Stages
from autopilot.storage.stored_json import read_stored, set_aside_name, write_stored
from autopilot.temporal.client import TemporalClient, WorkflowStatus
from autopilot.temporal.git_transport import GitTransport, RemoteResults, fetched_refs
from autopilot.temporal.workflow import Heartbeat, JobRef, ResultRef

POLL_EVERY = 1.0  # for a job's progress. Its end is not waited for this way
MIN_WAIT = 60.0  # whatever `max_wait` says: a failover takes time, and so does a cancel
PICK_UP = 2.0  # a job that has been queued for less than this is not said to be waiting
_JOB_REF = "ticket.json"

T = TypeVar("T")


class RemoteJob:
    _ref: JobRef  # known once the job is on the git remote

    def __init__(
        self,
        project: Project,
        server: TemporalClient,
        transport: GitTransport,
        job: Job,
        on_progress: OnProgress,
    ) -> None:
        assert job.commit
        self._repo, self._settings = project.repo, project.settings
        self._server, self._transport = server, transport
        self._job, self._start, self._on_progress = job, job.commit, on_progress
        self._stages = Stages(job_folder(self._repo.home, job.id), Masking(project.secrets))
        self._log = LogCopy(self._stages.log)
        self._policy = RetryPolicy(max_wait=max(self._settings.limits.max_wait, MIN_WAIT))
        self._heartbeat: Heartbeat | None = None
        self._just_sent = False
        self._worker_seen = time.monotonic()  # `max_wait` counts from this
        self._cancelled_at: float | None = None

    @property
    def cancelled(self) -> bool:
        return self._stages.cancelled

    async def send(self) -> None:
        self._save_ref(await self._transport.send_job(self._job, self._start))
        self._just_sent = True

    async def result(self) -> JobResult:
        """With its commit pinned, and its log in the job's folder."""
        if was_sent(self._stages.folder):
            await self._retrying(self._load_ref)
            result_ref = await self._retrying(self._follow)
            result = await self._retrying(lambda: self._collect(result_ref))
        else:
            result = await self._without_delivery(None)
        if result.commit:
            await self._repo.pin_ref(self._job.id, result.commit)
        await self._repo.unpin_refs(fetched_refs(self._job.id))
        return result

    def _save_ref(self, order: Sha) -> None:
        heartbeat_timeout = self._settings.runner.heartbeat_timeout
        self._ref = JobRef(self._job.id, order, self._job.timeout, heartbeat_timeout)
        write_stored(self._stages.folder / _JOB_REF, RootModel[JobRef](self._ref))

    async def _load_ref(self) -> None:
        """A damaged one is rebuilt from the git remote, so that the job does not run twice."""
        if stored := read_stored(self._stages.folder / _JOB_REF, RootModel[JobRef]):
            self._ref = stored.root
        elif order := (await self._fetch_results()).order:
            self._save_ref(order)
        else:
            await self.send()

    async def _retrying(self, step: Callable[[], Awaitable[T]]) -> T:
        """Waits out an outage: a Halt makes the engine give up a job that may be going well."""

        def waited() -> float:
            return 0 if self.cancelled else time.monotonic() - self._worker_seen

        return await with_retries(step, self._policy, self._waiting, poll=POLL_EVERY, waited=waited)

    def _waiting(self, stop: Stop, _: Tries) -> None:
        if self.cancelled or stop.kind != "wait":  # nobody waits for a cancel
            raise Halt.of(stop)
        self._on_progress(Progress(stop.reason, waiting=True))

    async def _follow(self) -> ResultRef | None:
        """Until the job is over."""
        if not await self._enqueue():
            return None
        ending = asyncio.create_task(self._server.wait_for_result(self._job.id))
        try:
            while not ending.done():
                if status := await self._server.status(self._ref):
                    await self._on_status(status)
                await asyncio.wait([ending], timeout=POLL_EVERY)
            return ending.result()
        finally:
            ending.cancel()
            await asyncio.gather(ending, return_exceptions=True)

    async def _enqueue(self) -> bool:
        """False if the server does not know the job, and need not."""
        just_sent, self._just_sent = self._just_sent, False
        if not just_sent:
            if await self._server.status(self._ref):
                return True
            # The server forgets a job some time after it ends, but its result is still out there.
            if (await self._fetch_results()).of(self._ref.order):
                return False
        if self.cancelled:
            return False
        await self._server.start(self._ref)
        return True

    async def _on_status(self, status: WorkflowStatus) -> None:
        if heartbeat := status.heartbeat:
            self._heartbeat = heartbeat
            self._log.extend(heartbeat)
        if status.over:
            return
        if status.held:
            self._worker_seen = time.monotonic()
            heartbeat = heartbeat or Heartbeat(worker="", attempt=0)
            activity, worker = heartbeat.activity or "starting", heartbeat.worker or None
            usd, estimated = heartbeat.cost_usd, heartbeat.estimated
            self._on_progress(Progress(activity, usd, worker, estimated=estimated))
        if self.cancelled:
            await self._stop(status)
        elif (now := time.monotonic()) - self._worker_seen > PICK_UP:
            reason = _why_no_worker(status, self._settings.runner.task_queue)
            wait = Stop(kind="wait", reason=reason)
            self._waiting(*self._policy.decide(wait, Tries(waiting_since=self._worker_seen), now))

    async def _stop(self, status: WorkflowStatus) -> None:
        if not status.held:
            await self._server.terminate(self._job.id)
        elif self._cancelled_at is None:
            await self._server.cancel(self._job.id)
            self._cancelled_at = time.monotonic()
        elif (now := time.monotonic()) - self._cancelled_at > MIN_WAIT:
            reason = f"a worker was told to stop {show_duration(now - self._cancelled_at)} ago"
            raise Halt("wait", f"{reason}, and has not sent its edits", until=time.time())

    async def _collect(self, result_ref: ResultRef | None) -> JobResult:
        if result_ref and result_ref.fault:
            error = f"worker {result_ref.worker}: {result_ref.fault}"
            if not self.cancelled:  # as a result, it would pass for a check that the PR failed
                raise Halt("person", error)
            self._stages.note(error)
            return await self._without_delivery(result_ref)
        results = await self._fetch_results()
        # Once the workflow names a result, whatever other attempts delivered came too late.
        chosen = result_ref.delivery if result_ref else results.best(self._ref.order)
        delivery = results.of(self._ref.order).get(Sha(chosen or ""))
        if delivery is None:
            return await self._without_delivery(result_ref)
        result = delivery.result
        if result.commit:
            await self._transport.fetch_large_files(result.commit)
        if result.ending == "cancelled" and not self.cancelled:  # it was its worker that stopped
            result.ending = "lost"
        self._stages.log.write_bytes(delivery.log.encode(errors="surrogateescape"))
        return result

    async def _fetch_results(self) -> RemoteResults:
        return await self._transport.fetch_results(self._job.id, self._job.id)

    async def _without_delivery(self, result_ref: ResultRef | None) -> JobResult:
        source, keep = result_ref or self._heartbeat, self._job.keep
        result = JobResult(ending="cancelled", worker=source.worker if source else None)
        if not self.cancelled:
            result.ending = "lost"
            self._stages.note("No worker finished this job")
        if self._heartbeat and self._heartbeat.cost_usd:  # spent all the same
            cost = self._heartbeat.cost_usd
            result.report = AgentReport(outcome="crashed", detail="no result came", cost_usd=cost)
            result.report.estimated = self._heartbeat.estimated
        if keep:  # the edits that it was to continue from
            result.commit = await save_draft(self._repo, keep, await self._repo.tree(self._start))
        result.output = end_of(self._stages.log)
        return result


class LogCopy:
    """The run's copy of a worker's log. It grows with each heartbeat, so it can be followed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._attempt: int | None = None
        self._size = 0  # of the original, when last seen

    def extend(self, heartbeat: Heartbeat) -> None:
        if heartbeat.attempt != self._attempt or heartbeat.log_size < self._size:
            self._attempt, self._size = heartbeat.attempt, 0
            self._path.write_bytes(b"")
        data = heartbeat.log.encode(errors="surrogateescape")
        grown = heartbeat.log_size - self._size
        new = "\n[…]\n".encode() + data if grown > len(data) else data[len(data) - grown :]
        Tail(str(self._path), LOG_BYTES).write(new)
        self._size = heartbeat.log_size


def was_sent(folder: Path) -> bool:
    """Whether the job that has this folder was pushed for a worker."""
    return (folder / _JOB_REF).exists() or set_aside_name(folder / _JOB_REF).exists()


def _why_no_worker(status: WorkflowStatus, queue: str) -> str:
    if status.heartbeat:
        return f"{status.heartbeat.worker} dropped the job, and no worker has taken it over yet"
    if status.queued:
        return f"no worker on task queue {queue} is free. Add one with `autopilot worker`"
    return f"no worker is on task queue {queue}. Start one in a clone with `autopilot worker`"
