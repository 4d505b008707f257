"""The stages after the work: `fix`, the user's git hooks, and the one commit."""

import os
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.criteria import pipeline
from autopilot.git.command import GitError
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.environment import Site
from autopilot.jobs.job import MAX_OUTPUT_CHARS, CommitSpec, Ending
from autopilot.jobs.setup_artifacts import Provisions
from autopilot.jobs.supervisor_client import StageResult
from autopilot.storage.atomic_write import write_atomically

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
# As `git commit` runs them. It is not used itself, since a sandbox has no way to sign.
_RUN_HOOKS = """
run() { git -c "core.hooksPath=$hooks" hook run --ignore-missing "$@"; }
hooks=$1
run pre-commit && run prepare-commit-msg -- "$2" message && run commit-msg -- "$2"
"""


@dataclass(frozen=True)
class Kept:
    commit: Sha | None
    accepted: bool = False
    rejection: str = ""
    ending: Ending | None = None  # if the job was cancelled or lost in these stages


async def save_draft(repo: Repository, keep: CommitSpec, tree: Sha) -> Sha | None:
    if await _is_nothing_new(repo, keep, tree):
        return None
    return await repo.scratch_commit(tree, *keep.parents, message=keep.message)


async def _is_nothing_new(repo: Repository, keep: CommitSpec, tree: Sha) -> bool:
    return len(keep.parents) == 1 and tree == await repo.tree(keep.parents[0])


class HookFinder:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._setting: tuple[int, str | None] | None = None

    async def folder(self, worktree: PooledWorktree) -> Path | None:
        """The folder of the hooks that a commit has to pass, if there are any."""
        written = (worktree.common / "config").stat().st_mtime_ns  # `setup` may install hooks
        if not self._setting or self._setting[0] != written:
            self._setting = written, await self._repo.config("core.hooksPath", "--type=path")
        path = self._setting[1] or worktree.common / "hooks"
        # A relative path may name an ignored folder, which only the user's checkout has.
        for folder in (worktree.path / path, self._repo.checkout / path):
            if any(os.access(folder / hook, os.X_OK) for hook in _HOOKS):
                return folder
        return None


@dataclass(frozen=True)
class Keeping:
    site: Site
    worktree: PooledWorktree
    provisions: Provisions
    hooks: HookFinder
    start: Sha  # the commit that was checked out
    keep: CommitSpec

    async def draft(self) -> Kept:
        return Kept(await save_draft(self.site.repo, self.keep, await self._tree()))

    async def commit(self) -> Kept:
        site, stages = self.site, self.site.stages
        # Without this, what `fix` generates would pass for the work of an agent that did none.
        if site.settings.fix and (stages.started("fix") or not await self._is_untouched()):
            ended = await site.run_stage("fix", AgentCommand(pipeline(site.settings.fix)))
            if not ended.passed:
                return await self._refused("fix", "`fix`", ended, await self._tree())
        if not stages.started("hooks"):
            tree = await self._tree()
            if await _is_nothing_new(site.repo, self.keep, tree):
                return Kept(None, accepted=True)
            if not await self.hooks.folder(self.worktree):
                return await self._sign(tree, self.keep.message)
            write_atomically(stages.file("hooks", "tree"), tree)
        return await self._through_hooks()

    async def _through_hooks(self) -> Kept:
        stages, stage = self.site.stages, "hooks"
        offered = Sha(stages.file(stage, "tree").read_text())
        ended = await self._run_hooks(stage)
        tree = await self._tree(like=offered)
        if ended.exit_code and (tree != offered or stages.started("hooks-again")):
            stage = "hooks-again"  # formatters fail in order to say that they changed something
            ended = await self._run_hooks(stage)
            tree = await self._tree(like=offered)
        if not ended.passed:
            return await self._refused(stage, "A git hook", ended, tree)
        if await _is_nothing_new(self.site.repo, self.keep, tree):
            return Kept(None, accepted=True)
        return await self._sign(tree, self._message.read_text("utf-8", errors="replace"))

    async def _run_hooks(self, stage: str) -> StageResult:
        if not self.site.stages.started(stage):
            await self.worktree.stage_snapshot(self.keep.parents[0])
            text = self.keep.message.rstrip("\n") + "\n"
            write_atomically(self._message, text, durable=False)
        folder = await self.hooks.folder(self.worktree) or os.devnull
        launch = AgentCommand(
            ("sh", "-c", _RUN_HOOKS, "hooks", str(folder), str(self._message)),
            env={"GIT_EDITOR": ":"},
            writable=(self._message.parent,),
        )
        return await self.site.run_stage(stage, launch)

    async def _sign(self, tree: Sha, message: str) -> Kept:
        repo = self.site.repo
        try:
            return Kept(await repo.commit(tree, *self.keep.parents, message=message), accepted=True)
        except GitError as error:  # no name is set, or the key is locked
            if error.ran.code < 0:  # a signal is no verdict on the commit
                raise
            self.site.stages.note(str(error))
            return Kept(await save_draft(repo, self.keep, tree), rejection=str(error))

    async def _refused(self, stage: str, who: str, ended: StageResult, tree: Sha) -> Kept:
        commit = await save_draft(self.site.repo, self.keep, tree)
        if ended.ending in ("cancelled", "lost"):
            return Kept(commit, ending=ended.ending)
        printed = self.site.stages.printed(stage, MAX_OUTPUT_CHARS)
        return Kept(commit, rejection=f"{who} failed ({ended.how}).\n{printed}".strip())

    async def _is_untouched(self) -> bool:
        return await _is_nothing_new(self.site.repo, self.keep, await self._tree())

    async def _tree(self, *, like: Sha | None = None) -> Sha:
        return await self.provisions.work_in(
            self.worktree, self.start, self.site.stages.folder, like=like
        )

    @property
    def _message(self) -> Path:
        return self.site.stages.folder / "message" / "COMMIT_EDITMSG"
