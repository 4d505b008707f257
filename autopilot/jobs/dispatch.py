"""Starts jobs on a runner, within the slots and the budget. Each is saved before it starts."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from autopilot.core.stops import Halt
from autopilot.core.text import listed, one_line
from autopilot.git.command import GitTimeout
from autopilot.jobs.cost_ledger import CostLedger
from autopilot.jobs.folder import RESULT, job_folder
from autopilot.jobs.job import AgentCall, Job, JobResult, Progress, Runner
from autopilot.jobs.journal import Journal
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored


@dataclass(frozen=True)
class Finished:
    job: Job
    result: JobResult
    adopted: bool  # an earlier run started it

    @property
    def cut_short(self) -> bool:
        """By `cancel`, the budget or the death of an earlier run, so it costs no retry."""
        return self.result.ending == "cancelled" or (self.result.ending == "lost" and self.adopted)


class Dispatcher:
    def __init__(
        self, name: str, home: RepoStateDir, runner: Runner, journal: Journal, *, slots: int
    ) -> None:
        self.name = name  # the first part of each job's id
        self.ledger = CostLedger(home, journal.folder.name)
        self.progress: dict[str, Progress] = {}  # of each running job
        self._home, self._runner, self._journal = home, runner, journal
        self._slots = asyncio.Semaphore(slots)
        self._cancelling: dict[str, asyncio.Task[None]] = {}
        self._unpriced: set[str] = set()  # the models that the journal has named
        self._open = {
            job.id: job
            for saved in job_folder(home, name).glob("*/*/job.json")
            if not saved.with_name(RESULT).exists() and (job := read_stored(saved, Job))
        }
        for id in self.ledger.open_jobs(name):  # a run may have died just as it had a result
            folder = job_folder(home, id)
            if (result := read_stored(folder / RESULT, JobResult)) or not folder.exists():
                self.ledger.close(id, result)

    def job_id(self, node: str, name: str) -> str:
        return f"{self.name}/{node}/{name}"

    def progress_of(self, node: str) -> list[Progress]:
        return [progress for id, progress in self.progress.items() if node_of(id) == node]

    async def run(self, job_id: str, build: Callable[[], Job], label_suffix: str = "") -> Finished:
        """`build` is called once a slot is free, and only if no earlier run saved this job."""
        saved = job_folder(self._home, job_id) / "job.json"
        asked_at = time.monotonic() if self._slots.locked() else None
        async with self._slots:
            queued = time.monotonic() - asked_at if asked_at else 0
            adopted = saved.parent.exists()
            if not (job := read_stored(saved, Job)):
                job = build()
                write_atomically(saved, job.model_dump_json())
            self._open[job_id] = job
            label = _label(job) + label_suffix
            self._journal.write(node_of(job_id), "job", label, job_id, queued=queued)
            return await self._follow(job, adopted)

    async def stop(self, node: str | None = None) -> list[Finished]:
        """Stops the jobs that nobody awaits any longer, of one node or all. Edits are kept."""
        jobs = [job for job in self._open.values() if node in (None, node_of(job.id))]

        async def stop_one(job: Job) -> Finished | None:
            # The runner is out of reach, or git hangs. The job stays open for next time.
            with suppress(Halt, GitTimeout):
                await self._runner.cancel(job.id)
                return await self._follow(job, adopted=True)
            return None

        return [finished for finished in await asyncio.gather(*map(stop_one, jobs)) if finished]

    async def _follow(self, job: Job, adopted: bool) -> Finished:
        def on_progress(progress: Progress) -> None:
            before = self.progress.get(job.id, progress)
            if progress.waiting and progress.activity != before.activity:
                self._journal.write(node_of(job.id), "waiting", progress.activity)
            self.progress[job.id] = replace(
                progress,
                activity=progress.activity or before.activity,
                cost_usd=progress.cost_usd or before.cost_usd,
                estimated=progress.estimated or before.estimated,
            )
            if progress.cost_usd and progress.cost_usd != before.cost_usd:
                self.ledger.update(job.id, progress)
                self._stop_overspending()

        self.progress[job.id] = Progress(_label(job))
        self.ledger.open(node_of(job.id), job)
        try:
            finished = Finished(job, await self._runner.run(job, on_progress), adopted)
        finally:
            self.progress.pop(job.id, None)
        self._open.pop(job.id, None)
        if (report := finished.result.report) and report.denied:
            self._journal.write(node_of(job.id), "note", f"denied: {listed(report.denied)}")
        self.ledger.add(node_of(job.id), job.id, finished.result)
        self._name_unpriced_models(report.unpriced_models if report else [])
        return finished

    def _name_unpriced_models(self, models: list[str]) -> None:
        if new := [model for model in models if model not in self._unpriced]:
            self._unpriced.update(new)
            gap = f"the cost of {listed(new)} is unknown, so no total or budget has it"
            self._journal.write("", "note", f"{gap}. If it has no price, add it to `prices`")

    def _stop_overspending(self) -> None:
        remaining = self.ledger.remaining_usd
        if remaining is None or remaining >= 0:
            return
        for job in self._open.values():
            if isinstance(job.work, AgentCall) and job.id not in self._cancelling:
                self._cancelling[job.id] = asyncio.create_task(self._runner.cancel(job.id))


def node_of(job_id: str) -> str:
    return job_id.split("/")[1]


def _label(job: Job) -> str:
    work = job.work
    if isinstance(work, AgentCall):
        return f"{work.role} by {work.agent}"
    return one_line(work.argv[-1] if "-c" in work.argv[:-1] else " ".join(work.argv), 80)
