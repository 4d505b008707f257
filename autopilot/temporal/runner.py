"""Runs jobs on Temporal workers. Results are stored here, as a local job's are."""

import asyncio
from contextlib import suppress

from autopilot.agents.registry import CliHarness
from autopilot.core.stops import Halt
from autopilot.engine.project import Project
from autopilot.forges.backoff import Backoff
from autopilot.jobs.folder import RESULT, RUNNER_LOCK, job_folder
from autopilot.jobs.job import Job, JobResult, OnProgress
from autopilot.jobs.local import LocalRunner
from autopilot.jobs.output import Masking
from autopilot.storage.async_locks import holding
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import folder_name
from autopilot.temporal.client import TemporalClient
from autopilot.temporal.git_transport import GitTransport
from autopilot.temporal.remote_job import RemoteJob

_CLEARED_AT_ONCE = 100


class TemporalRunner:
    def __init__(self, project: Project) -> None:
        repo, settings = project.repo, project.settings
        self._project, self._home = project, repo.home
        self._server, self._parcels = TemporalClient(settings.runner), GitTransport(project)
        self._local = LocalRunner(
            repo, settings, CliHarness(settings, repo.checkout), project.secrets
        )
        self._masking = Masking(project.secrets)
        self._outage = Backoff()
        self._sent = repo.home.folder / "fleet"  # a file for each job that may have refs out there
        self._clearing: asyncio.Task[None] | None = None

    async def run(self, job: Job, on_progress: OnProgress) -> JobResult:
        if job.commit is None:  # a hook, which belongs in the user's checkout
            return await self._local.run(job, on_progress)
        self._home.create()
        folder = job_folder(self._home, job.id)
        folder.mkdir(parents=True, exist_ok=True)
        async with holding(folder / RUNNER_LOCK):
            if not (folder / RESULT).exists():
                errand = RemoteJob(self._project, self._server, self._parcels, job, on_progress)
                if not (errand.under_way or errand.cancelled):
                    await self._send(job, errand)
                result = await errand.result()
                write_atomically(folder / RESULT, result.model_dump_json())
                if not self._clearing or self._clearing.done():
                    self._clearing = asyncio.create_task(self._clear_remote())
        result = JobResult.model_validate_json((folder / RESULT).read_bytes())
        return result.model_copy(update={"stdout": self._masking.reveal(result.stdout)})

    async def cancel(self, job_id: str) -> None:
        # This leaves a mark in the job's folder, which whoever follows the job acts on.
        await self._local.cancel(job_id)
        if RemoteJob.was_sent(self._home, job_id):
            with suppress(Halt):
                await self._server.cancel(job_id)

    async def close(self) -> None:
        if self._clearing:
            await self._clearing
        await self._clear_remote()
        await self._parcels.close()
        await self._local.close()

    async def _send(self, job: Job, errand: RemoteJob) -> None:
        """Only here does an outage end the step: no worker can have the job yet."""
        try:
            await self._server.greet()
        except Halt as halt:
            raise self._outage.begin(str(halt)) if halt.stop.kind == "wait" else halt from None
        self._outage.recovered()
        write_atomically(self._sent / folder_name("job", job.id), job.id, durable=False)
        await errand.send()

    async def _clear_remote(self) -> None:
        """Removes the refs of jobs that are over, a killed run's too. Else a later run will."""
        with suppress(Halt):
            while over := self._over()[:_CLEARED_AT_ONCE]:
                await self._parcels.clear(over)
                for job_id in over:
                    (self._sent / folder_name("job", job_id)).unlink(missing_ok=True)

    def _over(self) -> list[str]:
        over = []
        for note in self._sent.glob("job-*"):
            with suppress(FileNotFoundError):  # another run has just cleared it
                folder = job_folder(self._home, job_id := note.read_text("utf-8"))
                if job_id and ((folder / RESULT).exists() or not folder.exists()):
                    over.append(job_id)
        return over
