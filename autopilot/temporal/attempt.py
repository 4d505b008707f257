"""One attempt at a job, on a worker: fetches it, runs it as a local job, delivers the result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from autopilot.agents import selection
from autopilot.core.base import Sha, Stored
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.project import Project
from autopilot.jobs.folder import LOG, RESULT, job_folder
from autopilot.jobs.job import AgentCall, Job, JobResult, Progress, Runner
from autopilot.storage.atomic_write import write_atomically
from autopilot.temporal.git_transport import Delivery, GitTransport
from autopilot.temporal.logs import BEAT_BYTES, DELIVERY_BYTES, excerpt
from autopilot.temporal.messages import VERSION, Heartbeat, JobRef, ResultRef
from autopilot.temporal.secret_filter import without_leaks

ATTEMPTS = "attempts"  # begins the id of each local job, and so names its folder and its refs
DEBT = "debt.json"

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerContext:
    """What a worker's attempts share."""

    name: str
    project: Project
    runner: Runner
    parcels: GitTransport
    closing: asyncio.Event


class PendingDelivery(Stored):
    """In an attempt's folder until it is delivered: all that a restarted worker needs of it."""

    version: int = VERSION
    ticket: JobRef
    number: int
    job: Job  # under its local id
    earlier_usd: float | None


class Attempt:
    def __init__(
        self,
        bench: WorkerContext,
        ticket: JobRef,
        number: int,
        local_id: str,
        earlier_usd: float | None,
    ) -> None:
        self.cut_short = False  # it was stopped before it had a result worth the name
        self._bench, self._ticket, self._number, self._id = bench, ticket, number, local_id
        self._earlier_usd = earlier_usd
        self._folder = job_folder(bench.project.repo.home, local_id)
        self._progress = Progress()

    def beat(self) -> Heartbeat:
        log, size = excerpt(self._folder / LOG, BEAT_BYTES)
        activity, cost = one_line(self._progress.activity, 400), self._progress.cost_usd
        return Heartbeat(self._bench.name, self._number, activity, self._total(cost), log, size)

    async def stop(self) -> None:
        await self._bench.runner.cancel(self._id)

    async def run(self) -> ResultRef:
        ticket, parcels = self._ticket, self._bench.parcels
        if ticket.version != VERSION:
            raise Halt("person", "it runs another version of autopilot. Install the run's")
        self._folder.mkdir(parents=True, exist_ok=True)
        shelf = await self._patiently(lambda: parcels.shelf(ticket, f"{self._id}.parcels"))
        best = shelf.best()
        if best and shelf.deliveries[best].finished:  # only its receipt went astray
            return ResultRef(self._bench.name, best)
        if not shelf.ordered:
            remote = self._bench.project.settings.runner.remote
            raise Halt(
                "person",
                f"the job is not on its remote `{remote}`. The run and its workers need the same "
                "runner.remote, and each repository a runner.task_queue of its own",
            )
        job = await self._patiently(lambda: parcels.open_order(Sha(ticket.order)))
        if best and (edits := shelf.deliveries[best].result.commit):
            await self._patiently(lambda: parcels.fetch_large_files(edits))
            job.commit = edits
        debt = PendingDelivery(
            ticket=ticket,
            number=self._number,
            job=self._as_local(job),
            earlier_usd=self._earlier_usd,
        )
        write_atomically(self._folder / DEBT, debt.model_dump_json())
        return await self.settle(debt)

    async def settle(self, debt: PendingDelivery) -> ResultRef:
        """Sees the local job to its end, and delivers it."""
        bench, ticket = self._bench, debt.ticket
        await bench.runner.run(debt.job, self._hear)
        # As stored, since there the secrets in a command's stdout have stand-ins.
        result = JobResult.model_validate_json((self._folder / RESULT).read_bytes())
        result = await without_leaks(bench.project, debt.job, result, bench.name)
        result.worker = bench.name
        if result.report:
            result.report.cost_usd = self._total(result.report.cost_usd)
        if result.ending == "unstartable":
            result.output = f"{result.output.rstrip()} (on {bench.name})\n"
        log, _ = excerpt(self._folder / LOG, DELIVERY_BYTES)
        delivery = Delivery(order=Sha(ticket.order), attempt=self._number, result=result, log=log)
        self.cut_short = not delivery.finished
        try:
            parcel = await self._patiently(lambda: bench.parcels.deliver(ticket.job_id, delivery))
        except Halt as halt:
            kept = f". Its edits are there, at refs/autopilot/{self._id}" if result.commit else ""
            raise Halt("person", f"{halt}{kept}") from None
        (self._folder / DEBT).unlink()
        return ResultRef(bench.name, parcel)

    def _as_local(self, job: Job) -> Job:
        work, project = job.work, self._bench.project
        if isinstance(work, AgentCall) and work.agent == selection.WORKERS_CHOICE:
            agent = selection.first_installed(project.settings, work.role, project.repo.checkout)
            work = work.model_copy(update={"agent": agent or work.agent})
        # Each attempt is a job of its own here, or a second would get the first one's result.
        return job.model_copy(update={"id": self._id, "work": work})

    def _hear(self, progress: Progress) -> None:
        before = self._progress
        self._progress = Progress(
            progress.activity or before.activity, progress.cost_usd or before.cost_usd
        )

    def _total(self, cost_usd: float | None) -> float | None:
        return (cost_usd or 0) + self._earlier_usd if self._earlier_usd else cost_usd

    async def _patiently(self, step: Callable[[], Awaitable[T]]) -> T:
        """Rides out an outage of the git remote, and says so in the heartbeat."""
        deadline = time.monotonic() + self._bench.project.settings.limits.max_wait
        while True:
            try:
                return await step()
            except Halt as halt:
                hopeless = halt.stop.kind != "wait" or time.monotonic() > deadline
                if hopeless or self._bench.closing.is_set():
                    raise
                self._hear(Progress(halt.stop.reason))
            await asyncio.sleep(1)
