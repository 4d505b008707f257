"""The stages after the work, which turn a worktree into a commit: `fix`, git hooks and signing."""

import os
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.criteria import pipeline
from autopilot.git.command import GitError
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import MAX_OUTPUT_CHARS, CommitSpec, JobEnding
from autopilot.jobs.setup_artifacts import SetupArtifacts
from autopilot.jobs.supervisor_client import StageResult
from autopilot.jobs.work import Workspace
from autopilot.storage.atomic_write import write_atomically

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
# As `git commit` runs them. It is not used itself, since a sandbox has no way to sign.
_RUN_HOOKS = """
run() { git -c "core.hooksPath=$hooks" hook run --ignore-missing "$@"; }
hooks=$1
run pre-commit && run prepare-commit-msg -- "$2" message && run commit-msg -- "$2"
"""
# Moving a submodule to a published commit is a change like any other. A commit made here exists
# nowhere else, so the submodule is pointed back, and what it changed joins the patch.
_SAVE_SUBMODULE_EDITS = """
base=$(git -C "$toplevel" rev-parse --quiet --verify "$START:$sm_path") || exit 0
[ -z "$(git rev-list -1 HEAD --not --remotes "$base")" ] || git reset --quiet --soft "$base"
git add --all --intent-to-add
git diff-index -p --binary --src-prefix="a/$sm_path/" --dst-prefix="b/$sm_path/" HEAD >>"$PATCH"
"""


@dataclass(frozen=True)
class CommitOutcome:
    commit: Sha | None
    accepted: bool = False
    rejection: str = ""
    ending: JobEnding | None = None  # if the job was cancelled or lost in these stages


async def save_draft(repo: Repository, spec: CommitSpec, tree: Sha) -> Sha | None:
    if await _is_nothing_new(repo, spec, tree):
        return None
    return await repo.scratch_commit(tree, *spec.parents, message=spec.message)


async def _is_nothing_new(repo: Repository, spec: CommitSpec, tree: Sha) -> bool:
    return len(spec.parents) == 1 and tree == await repo.tree(spec.parents[0])


class HookFinder:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._setting: tuple[int, str | None] | None = None

    async def folder(self, worktree: PooledWorktree) -> Path | None:
        """The folder of the hooks that a commit has to pass, if there are any."""
        written = (worktree.user.common / "config").stat().st_mtime_ns  # `setup` may install hooks
        if not self._setting or self._setting[0] != written:
            self._setting = written, await self._repo.config("core.hooksPath", "--type=path")
        path = self._setting[1] or worktree.user.common / "hooks"
        # A relative path may name an ignored folder, which only the user's checkout has.
        for folder in (worktree.path / path, self._repo.checkout / path):
            if any(os.access(folder / hook, os.X_OK) for hook in _HOOKS):
                return folder
        return None


@dataclass(frozen=True)
class Committer:
    workspace: Workspace
    worktree: PooledWorktree
    artifacts: SetupArtifacts
    hooks: HookFinder
    start: Sha  # the commit that was checked out
    spec: CommitSpec

    async def run(self, *, finished: bool) -> CommitOutcome:
        """The edits of work that did not finish become a draft, with no `fix` and no hooks."""
        stages, fix = self.workspace.stages, self.workspace.settings.fix
        await self._save_submodule_edits()
        if not finished:
            return CommitOutcome(await self._draft(await self._tree()))
        # Without this, what `fix` generates would pass for the work of an agent that did none.
        if fix and (stages.started("fix") or await self._is_new(await self._tree())):
            ended = await self.workspace.run_stage("fix", AgentCommand(pipeline(fix)))
            if not ended.passed:
                return await self._rejected("fix", "`fix`", ended, await self._tree())
        if not stages.started("hooks"):
            tree = await self._tree()
            if not await self._is_new(tree):
                return CommitOutcome(None, accepted=True)
            if not await self.hooks.folder(self.worktree):
                return await self._commit(tree, self.spec.message)
            write_atomically(stages.file("hooks", "tree"), tree)
        return await self._commit_with_hooks()

    async def _save_submodule_edits(self) -> None:
        """As a patch in the job's folder, since no commit of this repository can hold them."""
        if not (self.workspace.path / ".gitmodules").exists():
            return
        patch = self.workspace.stages.folder / "submodules" / "edits.patch"
        patch.parent.mkdir(exist_ok=True)
        launch = AgentCommand(
            ("git", "submodule", "--quiet", "foreach", _SAVE_SUBMODULE_EDITS),
            env={"START": self.start, "PATCH": str(patch)},
            writable=(patch.parent,),
        )
        await self.workspace.run_stage("submodules", launch, cancellable=False)
        if patch.exists() and patch.stat().st_size:
            note = f"Edits inside submodules are not committed. They are in {patch}"
            self.workspace.stages.note(note)

    async def _commit_with_hooks(self) -> CommitOutcome:
        stages, stage = self.workspace.stages, "hooks"
        before_hooks = Sha(stages.file(stage, "tree").read_text())
        ended = await self._run_hooks(stage)
        tree = await self._tree(like=before_hooks)
        if ended.exit_code and (tree != before_hooks or stages.started("hooks-again")):
            stage = "hooks-again"  # formatters fail in order to say that they changed something
            ended = await self._run_hooks(stage)
            tree = await self._tree(like=before_hooks)
        if not ended.passed:
            return await self._rejected(stage, "A git hook", ended, tree)
        if not await self._is_new(tree):
            return CommitOutcome(None, accepted=True)
        return await self._commit(tree, self._message.read_text("utf-8", errors="replace"))

    async def _run_hooks(self, stage: str) -> StageResult:
        if not self.workspace.stages.started(stage):
            await self.worktree.stage_snapshot(self.spec.parents[0])
            text = self.spec.message.rstrip("\n") + "\n"
            write_atomically(self._message, text, durable=False)
        folder = await self.hooks.folder(self.worktree) or os.devnull
        launch = AgentCommand(
            ("sh", "-c", _RUN_HOOKS, "hooks", str(folder), str(self._message)),
            env={"GIT_EDITOR": ":"},
            writable=(self._message.parent,),
        )
        return await self.workspace.run_stage(stage, launch)

    async def _commit(self, tree: Sha, message: str) -> CommitOutcome:
        try:
            commit = await self.workspace.repo.commit(tree, *self.spec.parents, message=message)
        except GitError as error:  # no name is set, or the key is locked
            if error.result.code < 0:  # a signal is no verdict on the commit
                raise
            self.workspace.stages.note(str(error))
            return CommitOutcome(await self._draft(tree), rejection=str(error))
        return CommitOutcome(commit, accepted=True)

    async def _rejected(self, stage: str, who: str, ended: StageResult, tree: Sha) -> CommitOutcome:
        if ended.ending in ("cancelled", "lost"):
            return CommitOutcome(await self._draft(tree), ending=ended.ending)
        output = self.workspace.stages.output_of(stage, MAX_OUTPUT_CHARS)
        rejection = f"{who} failed ({ended.summary}).\n{output}".strip()
        return CommitOutcome(await self._draft(tree), rejection=rejection)

    async def _draft(self, tree: Sha) -> Sha | None:
        return await save_draft(self.workspace.repo, self.spec, tree)

    async def _is_new(self, tree: Sha) -> bool:
        return not await _is_nothing_new(self.workspace.repo, self.spec, tree)

    async def _tree(self, *, like: Sha | None = None) -> Sha:
        folder = self.workspace.stages.folder
        return await self.artifacts.snapshot_work(self.worktree, self.start, folder, like=like)

    @property
    def _message(self) -> Path:
        return self.workspace.stages.folder / "message" / "COMMIT_EDITMSG"
