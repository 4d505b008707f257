"""Runs jobs on this machine.

Every stage is recorded in the job's folder or the worktree's record, and none runs twice. So
starting a job, adopting it and finishing it after a crash all take the same path through the code.
"""

import asyncio
from functools import partial

from autopilot.core.base import Sha
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.command import GitError, GitTimeout
from autopilot.git.hooks import HookFinder
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder, delete
from autopilot.jobs.agent_protocol import AgentAdapters, Unstartable
from autopilot.jobs.checkout_edits import checkout_edits
from autopilot.jobs.commit import CommitOutcome, Committer, save_draft
from autopilot.jobs.folder import RESCUED, RESULT, RUNNER_LOCK, job_folder
from autopilot.jobs.job import CommitSpec, Job, JobResult, OnProgress, Progress
from autopilot.jobs.output import Masking, end_of
from autopilot.jobs.own_edits import OwnEdits
from autopilot.jobs.pool import Pool, Slot
from autopilot.jobs.sandbox import sandbox_error
from autopilot.jobs.supervisor_client import StageResult, Stages
from autopilot.jobs.uncommitted import name_left_out
from autopilot.jobs.work import WORK, Work, Workspace
from autopilot.jobs.worktree_setup import WorktreeSetup
from autopilot.processes.run import stopping_when
from autopilot.storage.async_locks import holding
from autopilot.storage.locks import is_held
from autopilot.storage.stored_json import read_stored, set_aside_name, write_stored


class LocalRunner:
    def __init__(
        self, repo: Repository, settings: Settings, adapters: AgentAdapters, secrets: Secrets
    ) -> None:
        self._repo = repo
        self._settings = settings
        self._adapters = adapters
        self._secrets = secrets
        self._masking = Masking(secrets)
        self._pool = Pool(repo)
        self._hooks = HookFinder(repo)
        self._sandbox_works = False
        self._tasks: dict[str, asyncio.Task[JobResult]] = {}
        self._cancelled: set[str] = set()
        self._listeners: list[tuple[str, OnProgress]] = []

    async def run(self, job: Job, on_progress: OnProgress) -> JobResult:
        if job.id not in self._tasks:
            with stopping_when(lambda: job.id in self._cancelled):
                self._tasks[job.id] = asyncio.create_task(self._run_once(job))
            self._tasks[job.id].add_done_callback(lambda _: self._tasks.pop(job.id))
            self._tasks[job.id].add_done_callback(lambda _: self._cancelled.discard(job.id))
        self._listeners.append((job.id, on_progress))
        try:
            result = await asyncio.shield(self._tasks[job.id])
        finally:
            self._listeners.remove((job.id, on_progress))
        return result.model_copy(update={"stdout": self._masking.reveal(result.stdout)})

    async def cancel(self, job_id: str) -> None:
        stages = self._stages(job_id)
        if not (stages.folder / RESULT).exists():
            self._cancelled.add(job_id)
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

    async def _run_once(self, job: Job) -> JobResult:
        stages = self._stages(job.id)
        stages.folder.mkdir(parents=True, exist_ok=True)
        adopting = (stages.folder / RUNNER_LOCK).exists()
        async with holding(stages.folder / RUNNER_LOCK):
            if stored := await stored_result(self._repo, job):
                return stored
            work = Work(job, stages, self._adapters, partial(self._publish, job.id))
            following = asyncio.create_task(work.follow())
            try:
                if adopting:
                    await stages.wait_for_earlier_run()
                elif self._pool.owned_by(job.id):  # by a job of this id whose folder was deleted
                    await stages.end_orphans()
                    await self._pool.evict(job.id)
                try:
                    result = await self._run_stages(job, stages, work)
                except GitError as error:
                    # A person's `gc --prune=now` takes new objects until they are pinned.
                    if error.result.code < 0 or not (job.keep and stages.started(WORK)):
                        raise
                    result = await self._run_stages(job, stages, work)
            finally:
                following.cancel()
            result.output, result.seconds = end_of(stages.log), stages.seconds()
            result.rejection = self._masking.mask(result.rejection)
            write_stored(stages.folder / RESULT, result)
            self._pool.release(job.id)
            stages.remove_scratch_files()
            return result

    def _publish(self, job_id: str, progress: Progress) -> None:
        for wanted, listener in list(self._listeners):
            if wanted == job_id:
                listener(progress)

    async def _run_stages(self, job: Job, stages: Stages, work: Work) -> JobResult:
        slot = self._pool.owned_by(job.id)
        starting = not (stages.started(WORK) or stages.cancelled)
        if starting and job.commit and not slot:
            slot = self._pool.claim(job, job.commit)
        worktree = await self._pool.worktree(slot, stages.marker, job.refs) if slot else None
        port = slot.lease.port if slot and slot.lease else self._pool.spare_port()
        base = job.refs.base or job.commit
        workspace = Workspace(
            self._repo, self._settings, self._secrets, stages, port, worktree, base
        )
        ended = await self._start(job, workspace, work, slot) if starting else stages.outcome(WORK)
        result = work.result(ended)
        if session := result.report and result.report.session:
            session.worktree = session.worktree or str(workspace.path)
        for call in result.report.denied if result.report else ():
            stages.note(f"Denied by the agent's CLI: {call}")
        if job.keep and job.commit:
            answered = result.report.outcome == "answered" if result.report else ended.passed
            finished = answered and ended.ending == "exited"
            kept = await self._commit(job.keep, job.commit, workspace, slot, finished=finished)
            result.commit, result.accepted = kept.commit, kept.accepted
            result.rejection, result.ending = kept.rejection, kept.ending or result.ending
            result.refusal, result.git_hooks = kept.refusal, list(kept.git_hooks)
            if result.commit:
                await self._pin(job.id, result.commit)
        if job.keep and worktree:
            await name_left_out(self._repo, stages, worktree.path, result)
            result.checkout_edits = await checkout_edits(self._repo, stages)
        return result

    async def _start(
        self, job: Job, workspace: Workspace, work: Work, slot: Slot | None
    ) -> StageResult:
        try:
            if slot and slot.lease and workspace.worktree:
                await self._check_sandbox()
                required = job.setup == "required"
                command = " ".join(job.work.argv) if job.work.kind == "command" else ""
                setup = WorktreeSetup(
                    workspace, self._pool, slot, slot.lease, workspace.worktree, required, command
                )
                if ending := await setup.run():
                    return StageResult(ending=ending)
            return await work.run(workspace)
        except (Unstartable, GitError) as error:
            workspace.stages.note(str(error))
            return StageResult(ending="unstartable")

    async def _commit(
        self,
        spec: CommitSpec,
        start: Sha,
        workspace: Workspace,
        slot: Slot | None,
        *,
        finished: bool,
    ) -> CommitOutcome:
        repo, worktree = self._repo, workspace.worktree
        artifacts = slot.lease.artifacts if slot and slot.lease else None
        if slot and artifacts and worktree and worktree.is_trusted():
            artifacts = artifacts.without(spec.generated)
            if not any(map(workspace.stages.started, ("fix", "hooks"))):
                await OwnEdits(repo, workspace.stages, worktree, artifacts, slot.commit).settle()
                worktree.private.restore_setup()
            committer = Committer(workspace, worktree, artifacts, self._hooks, slot.commit, spec)
            try:
                return await committer.run(finished=finished)
            except GitTimeout:
                if not (finished and workspace.stages.cancelled):
                    raise
                draft_only = await committer.run(finished=False)  # which needs no signer
                return CommitOutcome(draft_only.commit, ending="cancelled")
        # Either the work never began, or its worktree has been taken from it or deleted.
        rescued = workspace.stages.folder / RESCUED
        evicted = workspace.stages.started(WORK) and rescued.exists()
        held = await repo.resolve(rescued.read_text() if evicted else start)
        draft = await save_draft(repo, spec, await repo.tree(held)) if held else None
        return CommitOutcome(draft, ending="lost" if finished else None)

    async def _pin(self, job_id: str, commit: Sha) -> None:
        try:
            await self._repo.pin_ref(job_id, commit)
        except GitError:
            # Only this job writes that ref, so a lock on it was left by a run that was killed.
            delete(await common_folder(self._repo) / f"refs/autopilot/{job_id}.lock")
            await self._repo.pin_ref(job_id, commit)

    async def _check_sandbox(self) -> None:
        if self._settings.sandbox and not self._sandbox_works:
            if error := await asyncio.to_thread(sandbox_error):
                raise Unstartable(error)
            self._sandbox_works = True


async def stored_result(repo: Repository, job: Job) -> JobResult | None:
    """None if the job is not over. A damaged result is replaced: lost, with its edits as a draft.

    It cannot be worked out again, since the output that it came from has been removed.
    """
    file = job_folder(repo.home, job.id) / RESULT
    result = read_stored(file, JobResult)
    if result is None and set_aside_name(file).exists():
        edits = await repo.resolve(f"refs/autopilot/{job.id}") if job.keep else None
        result = JobResult(ending="lost", commit=edits, output="Its stored result was damaged")
        write_stored(file, result)
    return result
