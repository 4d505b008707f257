"""Runs jobs on Temporal workers. Results are stored here, as a local job's are."""

import asyncio
from contextlib import suppress

from autopilot.agents.registry import AdapterRegistry
from autopilot.core.stops import Halt
from autopilot.engine.project import Project
from autopilot.forges.backoff import Backoff
from autopilot.jobs.folder import RESULT, RUNNER_LOCK, job_folder
from autopilot.jobs.job import Job, JobResult, OnProgress
from autopilot.jobs.local import LocalRunner, stored_result
from autopilot.jobs.output import Masking
from autopilot.storage.async_locks import holding
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import folder_name
from autopilot.storage.stored_json import write_stored
from autopilot.temporal.client import TemporalClient
from autopilot.temporal.git_transport import GitTransport
from autopilot.temporal.remote_job import RemoteJob, was_sent

_CLEARED_AT_ONCE = 100


class TemporalRunner:
    def __init__(self, project: Project) -> None:
        repo, settings = project.repo, project.settings
        self._project, self._home = project, repo.home
        self._server, self._transport = TemporalClient(settings.runner), GitTransport(project)
        adapters = AdapterRegistry(settings, repo.checkout)
        self._local = LocalRunner(repo, settings, adapters, project.secrets)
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
            result = await stored_result(self._project.repo, job)
            if result is None:
                remote = RemoteJob(self._project, self._server, self._transport, job, on_progress)
                if not (was_sent(folder) or remote.cancelled):
                    await self._send(job, remote)
                result = await remote.result()
                write_stored(folder / RESULT, result)
                if not self._clearing or self._clearing.done():
                    self._clearing = asyncio.create_task(self._clear_remote())
        return result.model_copy(update={"stdout": self._masking.reveal(result.stdout)})

    async def cancel(self, job_id: str) -> None:
        # This leaves a mark in the job's folder, which whoever follows the job acts on.
        await self._local.cancel(job_id)
        if was_sent(job_folder(self._home, job_id)):
            with suppress(Halt):
                await self._server.cancel(job_id)

    async def close(self) -> None:
        if self._clearing:
            await self._clearing
        await self._clear_remote()
        await self._transport.close()
        await self._local.close()

    async def _send(self, job: Job, remote: RemoteJob) -> None:
        """Only here does an outage end the step: no worker can have the job yet."""
        try:
            await self._server.connect()
        except Halt as halt:
            raise self._outage.begin(str(halt)) if halt.stop.kind == "wait" else halt from None
        self._outage.recovered()
        write_atomically(self._sent / folder_name("job", job.id), job.id, durable=False)
        await remote.send()

    async def _clear_remote(self) -> None:
        """Removes the refs of finished jobs, a killed run's too. Else a later run will."""
        if not self._sent.exists():
            return
        # One run at a time: the remote refuses a push that deletes what another has just deleted.
        async with holding(self._sent / "clear.lock"):
            with suppress(Halt):
                while finished := self._finished_jobs()[:_CLEARED_AT_ONCE]:
                    if not await self._transport.clear(finished):
                        return
                    for job_id in finished:
                        (self._sent / folder_name("job", job_id)).unlink(missing_ok=True)

    def _finished_jobs(self) -> list[str]:
        finished = []
        for note in self._sent.glob("job-*"):
            with suppress(FileNotFoundError):  # a run of an older release takes no lock
                folder = job_folder(self._home, job_id := note.read_text("utf-8"))
                if job_id and ((folder / RESULT).exists() or not folder.exists()):
                    finished.append(job_id)
        return finished
