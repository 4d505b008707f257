"""The stages before the work: check out, remove what the last job left, `copy` and `setup`."""

import asyncio
import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from autopilot.config.copy_globs import copy_sources
from autopilot.core.claims import covers
from autopilot.core.criteria import pipeline
from autopilot.core.job_refs import BASE_VARIABLE
from autopilot.core.text import listed
from autopilot.git.command import GitError, GitTimeout, config_environment
from autopilot.git.hooks import HookFinder
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.worktrees import delete, submodule_config
from autopilot.jobs.agent_protocol import AgentCommand, Unstartable
from autopilot.jobs.job import JobEnding
from autopilot.jobs.pool import Lease, Pool, Slot
from autopilot.jobs.python_overlay import PythonOverlays
from autopilot.jobs.reuse import SetupRecord, outdated_by
from autopilot.jobs.setup_artifacts import SetupArtifacts, copy_into_worktree, fingerprint
from autopilot.jobs.supervisor_client import StageResult
from autopilot.jobs.work import Workspace


@dataclass(frozen=True)
class WorktreeSetup:
    workspace: Workspace
    pool: Pool
    slot: Slot
    lease: Lease
    worktree: PooledWorktree
    required: bool  # whether a failure ends the job
    command: str  # of the work, if that is one

    async def run(self) -> JobEnding | None:
        """Readies the worktree for the work. Returns the job's ending if that cannot be done."""
        if self.lease.artifacts:
            return None
        ended = await self._attempt()
        if ended.ending == "lost":  # no work was done yet, so nothing is lost by starting over
            self.lease.copied = None
            self.pool.save(self.slot)
            ended = await self._attempt()
        if ended.ending in ("cancelled", "lost", "unstartable"):
            return ended.ending
        if self.required and not ended.passed:
            fetching = "fetching submodules or LFS files: " if self.lease.copied is None else ""
            # It may have printed nothing.
            self.workspace.stages.note(f"({fetching}{ended.summary})")
            return "setup_failed"
        if setup_stage := self.workspace.stages.ended("setup"):
            self.slot.setup_seconds = max(self.slot.setup_seconds, setup_stage.seconds)
        await self._record_artifacts(ended.passed)
        if lacking := self.workspace.redirection().lacking(self.workspace.inherited):
            fix = "Have `setup` or `copy` provide it"
            self.workspace.stages.note(f"({listed(lacking)}, which checks do not get. {fix})")
        return None

    async def _attempt(self) -> StageResult:
        workspace, ended = self.workspace, StageResult(ending="exited", exit_code=0)
        if self.lease.copied is None:
            workspace.stages.reset("setup")
            try:
                ended = await self._check_out()
            except GitError as error:
                if error.result.code > 0 or isinstance(error, GitTimeout):
                    raise
                ended = StageResult(ending="lost")  # to a signal, such as the terminal's Ctrl-C
            if ended.ending != "exited" or (self.required and not ended.passed):
                return ended
            await self._update_overlays()
            await self._copy()
        if (setup := workspace.settings.setup) and not self.slot.setup_stamp:
            return await workspace.run_stage("setup", AgentCommand(pipeline(setup)))
        return ended

    async def _check_out(self) -> StageResult:
        if not await self._reuse():
            self.worktree.distrust()
            self.slot.dependencies, self.slot.setup_stamp, self.slot.spoiled = [], None, False
            await asyncio.to_thread(delete, self.workspace.overlay_folder)
            await self.worktree.check_out(self.slot.commit)
        ended = StageResult(ending="exited", exit_code=0)
        submodules = await submodule_config(self.workspace.repo, self.workspace.path)
        env = config_environment(self.worktree.config | submodules) | {"GIT_TERMINAL_PROMPT": "0"}
        for argv in self.worktree.downloads():
            self.workspace.stages.reset("download")
            ended = await self.workspace.run_stage("download", AgentCommand(argv, env=env))
            if not ended.passed:
                self.slot.spoiled = True  # a clone that was cut short would fail again
                self.pool.save(self.slot)
                break
            self.worktree.trust_index()
        return ended

    async def _reuse(self) -> bool:
        if self.slot.spoiled or not self.worktree.is_trusted():
            return False
        try:
            await self.worktree.check_out(self.slot.commit)
            return await self._clear()
        except (GitError, OSError):  # such as a folder that the last job made read-only
            return False

    async def _clear(self) -> bool:
        """Removes all that is untracked but dependencies. False if the checkout may be wrong."""
        slot = self.slot
        untracked = set(await self.worktree.untracked())
        if any(PurePosixPath(name).name == ".gitattributes" for name in untracked):
            return False  # it affected how files were written
        sources, overlays = await self._sources(), self._overlays()
        made = [n for n in slot.dependencies if n in untracked and not _holds_any(n, sources)]
        if slot.setup_stamp and slot.setup_stamp != await self._setup_stamp(sources):
            slot.setup_stamp = None
        same_inputs = await self._has_same_inputs()
        kept = await self._reusable([*made, *overlays], same_inputs=same_inputs)
        if slot.setup_stamp and not (
            kept == {*slot.dependencies, *overlays}
            and (same_inputs or not self.workspace.settings.setup_inputs)
        ):
            slot.setup_stamp = None
        # The single files that `setup` made stay only if it need not make them again.
        kept = {name for name in kept if slot.setup_stamp or name.endswith("/")}
        slot.dependencies = sorted(kept.difference(overlays))
        for name in untracked.union(overlays) - kept:
            await asyncio.to_thread(delete, self.worktree.path / name)
        return True

    async def _has_same_inputs(self) -> bool:
        """Whether `setup_inputs` is set, and names nothing that has changed since `setup` ran."""
        inputs, slot = self.workspace.settings.setup_inputs, self.slot
        if not (inputs and slot.setup_stamp and slot.setup_commit):
            return False
        changed = await self.workspace.repo.changed_paths(slot.setup_commit, slot.commit)
        return not any(covers(inputs, path) for path in changed)

    async def _reusable(self, made: list[str], *, same_inputs: bool) -> set[str]:
        """Those that are as `setup` left them, once what jobs have added is removed."""
        workspace = self.workspace
        record = await asyncio.to_thread(SetupRecord.read, self._record_file) if made else None
        if not record or record.command != workspace.settings.setup:
            return set()
        if record.command and record.commit != self.slot.commit and not same_inputs:
            commits = record.commit, self.slot.commit
            changed = await workspace.repo.changed_paths(*commits, "--diff-filter=a")
            made = [name for name in made if not outdated_by(name, changed)]
        return await asyncio.to_thread(
            lambda: {name for name in made if record.restore(workspace.path, name)}
        )

    async def _copy(self) -> None:
        workspace, lease = self.workspace, self.lease
        lease.copied = []
        if workspace.settings.copied:
            folders = workspace.repo.checkout, workspace.path
            try:
                lease.copied = await asyncio.to_thread(
                    copy_into_worktree, workspace.settings, *folders
                )
            except (PermissionError, shutil.Error) as error:
                message = f"`copy` failed ({error}). Name files that you can read"
                raise Unstartable(message) from None
        if workspace.settings.setup:
            lease.copies_stamp = await asyncio.to_thread(fingerprint, workspace.path, lease.copied)
            self.pool.save(self.slot)

    async def _update_overlays(self) -> None:
        workspace = self.workspace
        overlays = PythonOverlays(
            folder=workspace.overlay_folder,
            checkout=workspace.repo.checkout,
            other_checkouts=self.worktree.user.checkouts,
            worktree=workspace.path,
            settings=workspace.settings,
            command=self.command,
            env=workspace.inherited,
        )
        if await asyncio.to_thread(overlays.update):
            self.slot.setup_stamp = None

    async def _record_artifacts(self, passed: bool) -> None:
        workspace, slot, copied = self.workspace, self.slot, self.lease.copied or []
        setup, skipped = workspace.settings.setup, bool(slot.setup_stamp)
        artifacts = SetupArtifacts(made=copied)
        private = self.worktree.private
        if skipped:
            private.restore_setup()
        elif setup:
            private.save_setup()
        else:
            delete(private.after_setup)
        if setup:
            untracked = await self.worktree.untracked()
            artifacts = await SetupArtifacts.found_in(self.worktree, untracked, copied)
            slot.dependencies = [name for name in artifacts.made if name not in copied]
            if (
                passed
                and not skipped
                and await self._survives_checkout(artifacts, untracked, copied)
            ):
                slot.setup_stamp = await self._setup_stamp(await self._sources())
                slot.setup_commit = slot.commit
        if passed and not skipped and (made := [*slot.dependencies, *self._overlays()]):
            record = await asyncio.to_thread(
                SetupRecord.take, setup, slot.commit, workspace.path, made
            )
            await asyncio.to_thread(record.write, self._record_file)
        artifacts.copied, artifacts.declared = copied, self.lease.declared
        if self.lease.keeps:  # the agent may commit too
            hooks = HookFinder(workspace.repo)
            artifacts.for_hooks = await hooks.missing_helpers(self.worktree)
            hooks.provide(self.worktree, artifacts.for_hooks)
        if artifacts.made:
            (ready := workspace.stages.folder / "ready").touch()
            artifacts.ready_at = ready.stat().st_ctime_ns
        self.lease.artifacts = artifacts
        self.pool.save(slot)

    async def _survives_checkout(
        self, found: SetupArtifacts, untracked: list[str], copied: list[str]
    ) -> bool:
        """The next job's checkout undoes what `setup` did to tracked files, in submodules, to
        copies and to git's history, and removes empty folders.
        """
        root = self.workspace.path
        return (
            not (found.changed or self.worktree.private.has_own_history())
            and not (root / ".gitmodules").exists()
            and all(_holds_any(name, copied) for name in set(untracked) - set(found.made))
            and self.lease.copies_stamp == await asyncio.to_thread(fingerprint, root, copied)
        )

    async def _setup_stamp(self, sources: list[str]) -> str:
        """All that `setup` depends on, but for what the files in `setup_inputs` hold."""
        workspace, setup = self.workspace, self.workspace.settings.setup or ""
        files = workspace.settings.setup_inputs or await workspace.repo.tree(self.slot.commit)
        base = [workspace.base] if BASE_VARIABLE in setup else []
        copies = await asyncio.to_thread(fingerprint, workspace.repo.checkout, sources)
        user = self.worktree.user
        config = user.global_config, user.local_config  # it is saved along with what `setup` set
        inputs = repr((setup, files, copies, config, *base))
        return hashlib.sha256(inputs.encode()).hexdigest()

    @property
    def _record_file(self) -> Path:
        return self.workspace.overlay_folder.with_suffix(".made")

    def _overlays(self) -> list[str]:
        """`setup` may install into them, so they are kept by the same rules as its folders."""
        folder = self.workspace.overlay_folder
        return [f"{folder}/"] if folder.exists() else []

    async def _sources(self) -> list[str]:
        settings, checkout = self.workspace.settings, self.workspace.repo.checkout
        return await asyncio.to_thread(copy_sources, settings, checkout) if settings.copied else []


def _holds_any(name: str, paths: list[str]) -> bool:
    return name.endswith("/") and any(f"{path}/".startswith(name) for path in paths)
