"""One attempt at a job, on a worker: fetches it, runs it as a local job, delivers the result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import ConfigDict, Field

from autopilot.agents import selection
from autopilot.core.base import Sha, Stored
from autopilot.core.retry import RetryPolicy, Tries
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.project import Project
from autopilot.gates.leaks import leaking_paths
from autopilot.git.command import Git
from autopilot.git.diff import read_diff
from autopilot.jobs.commit import save_draft
from autopilot.jobs.folder import LOG, job_folder
from autopilot.jobs.job import AgentCall, Job, JobResult, Progress, Runner
from autopilot.jobs.local import stored_result
from autopilot.jobs.output import last_bytes
from autopilot.jobs.retry import with_retries
from autopilot.storage.stored_json import write_stored
from autopilot.temporal.git_transport import Delivery, GitTransport
from autopilot.temporal.workflow import VERSION, Heartbeat, JobRef, ResultRef

ATTEMPTS = "attempts"  # begins the id of each local job, and so names its folder and its refs
PENDING = "debt.json"  # a PendingDelivery
_HEARTBEAT_LOG_BYTES, _DELIVERY_LOG_BYTES = 4_000, 250_000  # of the end of the log

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerContext:
    """What a worker's attempts share."""

    name: str
    project: Project
    runner: Runner
    transport: GitTransport
    closing: asyncio.Event = field(default_factory=asyncio.Event)


class PendingDelivery(Stored):
    """In an attempt's folder until it is delivered: all that a restarted worker needs of it."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    version: int = VERSION
    job_ref: JobRef = Field(alias="ticket")
    number: int
    job: Job  # under its local id
    earlier_usd: float | None


@dataclass
class Attempt:
    context: WorkerContext
    ref: JobRef
    number: int
    local_id: str  # each attempt is a job of its own here, or it would get an earlier one's result
    earlier_usd: float | None  # the cost of earlier attempts

    interrupted = False  # it was stopped before it had a result
    _activity: str = ""
    _cost_usd: float | None = None
    _estimated: bool = False

    @property
    def _folder(self) -> Path:
        return job_folder(self.context.project.repo.home, self.local_id)

    def heartbeat(self) -> Heartbeat:
        log, size = self._end_of_log(_HEARTBEAT_LOG_BYTES)
        activity, cost = one_line(self._activity, 400), self._total(self._cost_usd)
        return Heartbeat(
            self.context.name, self.number, activity, cost, log, size, estimated=self._estimated
        )

    async def run(self) -> ResultRef:
        ref, transport = self.ref, self.context.transport
        if ref.version != VERSION:
            raise Halt("person", "it runs another version of autopilot. Install the run's")
        self._folder.mkdir(parents=True, exist_ok=True)
        results = await self._retrying(lambda: transport.fetch_results(ref.job_id, self.local_id))
        best = results.best(ref.order)
        if best and results.deliveries[best].finished:  # but Temporal never heard of it
            return ResultRef(self.context.name, best)
        if results.order != ref.order:
            remote = self.context.project.settings.runner.remote
            raise Halt(
                "person",
                f"the job is not on its remote `{remote}`. The run and its workers need the same "
                "runner.remote, and each repository a runner.task_queue of its own",
            )
        job = self._as_local(await self._retrying(lambda: transport.read_job(Sha(ref.order))))
        if best and (edits := results.deliveries[best].result.commit):
            await self._retrying(lambda: transport.fetch_large_files(edits))
            job.refs.base, job.commit = job.refs.base or job.commit, edits
        pending = PendingDelivery(
            job_ref=ref, number=self.number, job=job, earlier_usd=self.earlier_usd
        )
        write_stored(self._folder / PENDING, pending)
        return await self.finish(job)

    async def finish(self, job: Job) -> ResultRef:
        """Runs or adopts the local job, and delivers its result."""
        context, ref = self.context, self.ref
        await context.runner.run(job, self._on_progress)
        # As stored, since there the secrets in a command's stdout have stand-ins.
        result = await stored_result(context.project.repo, job) or JobResult(ending="lost")
        result = await _without_secrets(context.project, job, result, context.name)
        result.worker = context.name
        if result.report:
            result.report.cost_usd = self._total(result.report.cost_usd)
        if result.ending == "unstartable":
            result.output = f"{result.output.rstrip()} (on {context.name})\n"
        log, _ = self._end_of_log(_DELIVERY_LOG_BYTES)
        delivery = Delivery(order=Sha(ref.order), attempt=self.number, result=result, log=log)
        self.interrupted = not delivery.finished
        try:
            commit = await self._retrying(lambda: context.transport.deliver(ref.job_id, delivery))
        except Halt as halt:
            kept = f". Its edits are there, at refs/autopilot/{job.id}" if result.commit else ""
            raise Halt("person", f"{halt}{kept}") from None
        (self._folder / PENDING).unlink()
        return ResultRef(context.name, commit)

    def _as_local(self, job: Job) -> Job:
        work, project = job.work, self.context.project
        if isinstance(work, AgentCall) and work.agent == selection.WORKERS_CHOICE:
            agent = selection.first_installed(project.settings, work.role, project.repo.checkout)
            work = work.model_copy(update={"agent": agent or work.agent})
        return job.model_copy(update={"id": self.local_id, "work": work})

    def _on_progress(self, progress: Progress) -> None:
        self._activity = progress.activity or self._activity
        self._cost_usd = progress.cost_usd or self._cost_usd
        self._estimated |= progress.estimated

    def _total(self, cost_usd: float | None) -> float | None:
        return (cost_usd or 0) + self.earlier_usd if self.earlier_usd else cost_usd

    def _end_of_log(self, limit: int) -> tuple[str, int]:
        data, size = last_bytes(self._folder / LOG, limit)
        return data.decode(errors="surrogateescape"), size  # the cut may split a character

    async def _retrying(self, step: Callable[[], Awaitable[T]]) -> T:
        """Waits out an outage of the git remote, and says so in the heartbeat."""

        def before_retry(stop: Stop, _: Tries) -> None:
            if self.context.closing.is_set():
                raise Halt.of(stop)
            self._activity = stop.reason

        policy = RetryPolicy(max_wait=self.context.project.settings.limits.max_wait)
        began = time.monotonic()
        return await with_retries(
            step, policy, before_retry, poll=1, waited=lambda: time.monotonic() - began
        )


async def _without_secrets(project: Project, job: Job, result: JobResult, worker: str) -> JobResult:
    """Edits that add a secret become a refused draft, less the files that hold one.

    The run does not know a worker's secrets, so its own guard cannot catch them.
    """
    repo, secrets = project.repo, project.secrets
    if not (secrets.values and result.commit and job.commit and job.keep):
        return result
    diff = await read_diff(repo, job.commit, result.commit)
    leaking = await leaking_paths(repo, job.commit, diff, secrets)
    if not leaking:
        return result
    index = job_folder(repo.home, job.id) / "leaks.index"
    git = Git(repo.checkout, env={"GIT_INDEX_FILE": str(index), "GIT_LITERAL_PATHSPECS": "1"})
    await git("read-tree", result.commit)
    await git("reset", "--quiet", "--no-refresh", job.commit, "--", *leaking)
    draft = await save_draft(repo, job.keep, Sha(await git("write-tree")))
    rejection = secrets.mask(
        f"The edits to {', '.join(leaking)} held a secret, so they were left out. Make them again "
        f"without it. They are kept on {worker}, at refs/autopilot/{job.id}"
    )
    return result.model_copy(update={"commit": draft, "accepted": False, "rejection": rejection})
