"""The stages after the work, which turn a worktree into a commit: `fix`, git hooks and signing."""

import json
from dataclasses import dataclass, replace

from autopilot.core.base import Sha
from autopilot.core.criteria import pipeline
from autopilot.git.command import GitError
from autopilot.git.hooks import COMMIT_HOOKS, HookFinder, hooks_in
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.jobs import git_hooks
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import MAX_OUTPUT_CHARS, CommitSpec, JobEnding, Refusal
from autopilot.jobs.output import command_stdout, end_of
from autopilot.jobs.setup_artifacts import SetupArtifacts
from autopilot.jobs.supervisor_client import StageResult
from autopilot.jobs.work import Workspace
from autopilot.storage.atomic_write import write_atomically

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
    refusal: Refusal | None = None
    git_hooks: tuple[str, ...] = ()


async def save_draft(repo: Repository, spec: CommitSpec, tree: Sha) -> Sha | None:
    if await _is_nothing_new(repo, spec, tree):
        return None
    return await repo.scratch_commit(tree, *spec.parents, message=spec.message)


async def _is_nothing_new(repo: Repository, spec: CommitSpec, tree: Sha) -> bool:
    return len(spec.parents) == 1 and tree == await repo.tree(spec.parents[0])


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
                output = stages.output_of("fix", MAX_OUTPUT_CHARS)
                return await self._rejected("`fix`", ended, output, await self._tree())
        committer = await self._with_hook_files()
        hooks = tuple(hooks_in(await self.hooks.folder(self.worktree)))
        return replace(await committer._commit_if_new(hooks), git_hooks=hooks)

    async def _commit_if_new(self, hooks: tuple[str, ...]) -> CommitOutcome:
        before_hooks = self.workspace.stages.file("hooks", "tree")
        if not before_hooks.exists():
            tree = await self._tree()
            if not await self._is_new(tree):
                return CommitOutcome(None, accepted=True)
            if set(hooks).isdisjoint(COMMIT_HOOKS):
                return await self._commit(tree, self.spec.message)
            write_atomically(before_hooks, tree)
        return await self._commit_with_hooks()

    async def _with_hook_files(self) -> "Committer":
        """Brings what hooks need from the checkout. Like what `copy` brings, it is no work."""
        stages, packages = self.workspace.stages, not self.workspace.settings.setup
        record = stages.file("hooks", "files")
        if record.exists():
            names = json.loads(record.read_text())
        elif names := await self.hooks.missing_files(self.worktree, packages=packages):
            write_atomically(record, json.dumps(names))
        if not stages.started("hooks"):
            self.hooks.provide(self.worktree, names)
        brought = {"for_hooks": [*self.artifacts.for_hooks, *names]}
        return replace(self, artifacts=self.artifacts.model_copy(update=brought))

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
        tree = await self._tree_after_hooks(before_hooks, ended)
        if ended.exit_code and (tree != before_hooks or stages.started("hooks-again")):
            stage = "hooks-again"  # formatters fail in order to say that they changed something
            ended = await self._run_hooks(stage)
            tree = await self._tree_after_hooks(before_hooks, ended)
        stdout = stages.masking.reveal(command_stdout(stages.file(stage, "stdout")))
        if not ended.passed:
            hook, words = git_hooks.last_hook(stdout), end_of(stages.file(stage, "stderr")).strip()
            outcome = await self._rejected(f"The {hook or 'git'} hook", ended, words, tree)
            refusal = Refusal(by=hook or "pre-commit", exit_code=ended.exit_code, words=words)
            return outcome if outcome.ending else replace(outcome, refusal=refusal)
        if not await self._is_new(tree):
            return CommitOutcome(None, accepted=True)
        return await self._commit(tree, git_hooks.message_left(stdout) or self.spec.message)

    async def _tree_after_hooks(self, before: Sha, ended: StageResult) -> Sha:
        """A hook that has stashed the work, and ended before its pop, did not mean to undo it."""
        if await self.workspace.repo.git.query("cat-file", "-e", before) is None:
            return await self._tree()  # a `gc --prune=now` came meanwhile
        after = await self._tree(like=before)
        whole = not self.worktree.private.stashes() or (ended.passed and await self._is_new(after))
        return after if whole else before

    async def _run_hooks(self, stage: str) -> StageResult:
        if not self.workspace.stages.started(stage):
            await self.worktree.stage_snapshot(*self.spec.parents)
        command = git_hooks.commit_hooks(self.spec.message)
        env = {git_hooks.FOLDER: str(await self.hooks.folder(self.worktree))}
        return await self.workspace.run_stage(stage, AgentCommand(command.argv, command.stdin, env))

    async def _commit(self, tree: Sha, message: str) -> CommitOutcome:
        try:
            commit = await self.workspace.repo.commit(tree, *self.spec.parents, message=message)
        except GitError as error:  # no name is set, or the key is locked
            if error.result.code < 0:  # a signal is no verdict on the commit
                raise
            self.workspace.stages.note(str(error))
            refusal = Refusal(by="git", words=self.workspace.stages.masking.mask(str(error)))
            return CommitOutcome(await self._draft(tree), rejection=str(error), refusal=refusal)
        return CommitOutcome(commit, accepted=True)

    async def _rejected(self, who: str, ended: StageResult, words: str, tree: Sha) -> CommitOutcome:
        if ended.ending in ("cancelled", "lost"):
            return CommitOutcome(await self._draft(tree), ending=ended.ending)
        rejection = f"{who} failed ({ended.summary}).\n{words}".strip()
        return CommitOutcome(await self._draft(tree), rejection=rejection)

    async def _draft(self, tree: Sha) -> Sha | None:
        return await save_draft(self.workspace.repo, self.spec, tree)

    async def _is_new(self, tree: Sha) -> bool:
        return not await _is_nothing_new(self.workspace.repo, self.spec, tree)

    async def _tree(self, *, like: Sha | None = None) -> Sha:
        folder = self.workspace.stages.folder
        return await self.artifacts.snapshot_work(self.worktree, self.start, folder, like=like)
