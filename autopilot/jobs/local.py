"""Runs jobs on this machine.

Every stage leaves its mark in the job's folder or the worktree's record, and none runs twice. So
starting a job, adopting it and finishing it after a crash are the same walk through the stages.
"""

import asyncio
from contextlib import suppress

from autopilot.core.base import Sha
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.command import GitError
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder, delete
from autopilot.jobs.agent_protocol import Harness, Unstartable
from autopilot.jobs.commit import HookFinder, Keeping, Kept, save_draft
from autopilot.jobs.environment import Site
from autopilot.jobs.folder import RESCUED, RESULT, RUNNER_LOCK, job_folder
from autopilot.jobs.job import CommitSpec, Job, JobResult, OnProgress, Progress
from autopilot.jobs.masking import Masking
from autopilot.jobs.output import end_of
from autopilot.jobs.pool import Pool, Slot
from autopilot.jobs.sandbox import sandbox_error
from autopilot.jobs.submodules import set_aside_submodule_edits
from autopilot.jobs.supervisor_client import StageResult, Stages, watching
from autopilot.jobs.work import WORK, Work
from autopilot.jobs.worktree_setup import Preparation
from autopilot.storage.async_locks import holding
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.locks import is_held


class LocalRunner:
    def __init__(
        self, repo: Repository, settings: Settings, harness: Harness, secrets: Secrets
    ) -> None:
        self._repo = repo
        self._settings = settings
        self._harness = harness
        self._secrets = secrets
        self._masking = Masking(secrets)
        self._pool = Pool(repo)
        self._hooks = HookFinder(repo)
        self._sandbox_works = False
        self._tasks: dict[str, asyncio.Task[JobResult]] = {}
        self._listeners: list[tuple[str, OnProgress]] = []

    async def run(self, job: Job, on_progress: OnProgress) -> JobResult:
        if job.id not in self._tasks:
            self._tasks[job.id] = asyncio.create_task(self._see_through(job))
            self._tasks[job.id].add_done_callback(lambda _: self._tasks.pop(job.id))
        self._listeners.append((job.id, on_progress))
        try:
            result = await asyncio.shield(self._tasks[job.id])
        finally:
            self._listeners.remove((job.id, on_progress))
        return result.model_copy(update={"stdout": self._masking.reveal(result.stdout)})

    async def cancel(self, job_id: str) -> None:
        stages = self._stages(job_id)
        if not (stages.folder / RESULT).exists():
            await stages.cancel()
            if not is_held(stages.folder / RUNNER_LOCK):  # else that run sees to it
                await stages.end_orphans()

    async def close(self) -> None:
        awaited = {job_id for job_id, _ in self._listeners}
        abandoned = [task for job_id, task in self._tasks.items() if job_id not in awaited]
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        await self._pool.remove_idle()

    def _stages(self, job_id: str) -> Stages:
        self._repo.home.create()
        return Stages(job_folder(self._repo.home, job_id), self._masking)

    async def _see_through(self, job: Job) -> JobResult:
        def tell(progress: Progress) -> None:
            for job_id, listener in list(self._listeners):
                if job_id == job.id:
                    listener(progress)

        stages = self._stages(job.id)
        stages.folder.mkdir(parents=True, exist_ok=True)
        adopting = (stages.folder / RUNNER_LOCK).exists()
        async with holding(stages.folder / RUNNER_LOCK):
            with suppress(FileNotFoundError):
                return JobResult.model_validate_json((stages.folder / RESULT).read_bytes())
            work = Work(job, stages, self._harness, self._masking, tell)
            with watching(work.look):
                if adopting:
                    await stages.settle()
                elif self._pool.owned_by(job.id):  # by a job of this id whose folder was deleted
                    await stages.end_orphans()
                    await self._pool.evict(job.id)
                result = await self._take_through_stages(job, stages, work)
            if result.commit:
                await self._anchor(job.id, result.commit)
            result.output, result.seconds = end_of(stages.log), stages.seconds()
            result.rejection = self._masking.mask(result.rejection)
            write_atomically(stages.folder / RESULT, result.model_dump_json())
            self._pool.release(job.id)
            _tidy(stages)
            return result

    async def _take_through_stages(self, job: Job, stages: Stages, work: Work) -> JobResult:
        slot = self._pool.owned_by(job.id)
        if stages.started(WORK):
            ended = stages.outcome(WORK)
        elif stages.cancelled:
            ended = StageResult(ending="cancelled")
        else:
            if job.commit and not slot:
                slot = self._pool.claim(job, job.commit)
            ended = await self._start(job, stages, work, slot)
        result = work.result(ended)
        if job.keep and job.commit:
            answered = result.report.outcome == "answered" if result.report else ended.passed
            done = answered and ended.ending == "exited"
            kept = await self._keep(job, job.keep, job.commit, stages, slot, done=done)
            result.commit, result.accepted = kept.commit, kept.accepted
            result.rejection, result.ending = kept.rejection, kept.ending or result.ending
        if slot:
            with suppress(OSError):  # else a branch that it switched to would stay checked out
                (await self._pool.worktree(slot)).release_branch(slot.commit)
        return result

    async def _start(self, job: Job, stages: Stages, work: Work, slot: Slot | None) -> StageResult:
        site = await self._site(stages, slot)
        try:
            if slot and slot.tenancy and site.worktree:
                await self._check_sandbox()
                required = job.setup == "required"
                steps = Preparation(site, self._pool, slot, slot.tenancy, site.worktree, required)
                if ending := await steps.run():
                    return StageResult(ending=ending)
            return await work.run(site)
        except (Unstartable, GitError) as error:
            stages.note(str(error))
            return StageResult(ending="unstartable")

    async def _keep(
        self,
        job: Job,
        keep: CommitSpec,
        start: Sha,
        stages: Stages,
        slot: Slot | None,
        *,
        done: bool,
    ) -> Kept:
        repo, site = self._repo, await self._site(stages, slot)
        provisions = slot.tenancy.provisions if slot and slot.tenancy else None
        if slot and provisions and site.worktree and site.worktree.is_trusted():
            await set_aside_submodule_edits(site, slot.commit)
            keeping = Keeping(site, site.worktree, provisions, self._hooks, slot.commit, keep)
            return await (keeping.commit() if done else keeping.draft())
        # Either the work never began, or its worktree has been swept away or deleted.
        rescued = stages.folder / RESCUED
        swept = stages.started(WORK) and rescued.exists()
        held = await repo.resolve(rescued.read_text() if swept else start)
        draft = await save_draft(repo, keep, await repo.tree(held)) if held else None
        return Kept(draft, ending="lost" if done else None)

    async def _anchor(self, job_id: str, commit: Sha) -> None:
        try:
            await self._repo.pin_ref(job_id, commit)
        except GitError:
            # Only this job writes that ref, so a lock on it was left by a run that was killed.
            delete(await common_folder(self._repo) / f"refs/autopilot/{job_id}.lock")
            await self._repo.pin_ref(job_id, commit)

    async def _site(self, stages: Stages, slot: Slot | None) -> Site:
        if slot and slot.tenancy:
            port, worktree = slot.tenancy.port, await self._pool.worktree(slot, stages.marker)
        else:
            port, worktree = self._pool.spare_port(), None
        return Site(self._repo, self._settings, self._secrets, stages, port, worktree)

    async def _check_sandbox(self) -> None:
        if self._settings.sandbox and not self._sandbox_works:
            if fault := await asyncio.to_thread(sandbox_error):
                raise Unstartable(fault)
            self._sandbox_works = True


def _tidy(stages: Stages) -> None:
    """The log and the result now hold all that is needed of these."""
    with suppress(OSError):
        for path in (*stages.folder.glob("*.std*"), stages.folder / "tmp", stages.folder / "bell"):
            delete(path)
