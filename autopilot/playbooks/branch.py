"""The run's own branch and worktree, where the work of its finished tasks is kept."""

from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.core.commit_message import subjects
from autopilot.engine.step_context import StepContext
from autopilot.forges.local_branches import Branches
from autopilot.git.command import Git
from autopilot.git.worktrees import NO_HOOKS, add_worktree, unsaved_tree
from autopilot.pipeline import commits
from autopilot.playbooks.identity import PlaybookRun


class RunBranch:
    """Hold `lock` around every use."""

    def __init__(self, ctx: StepContext, run: PlaybookRun, start: Sha | None) -> None:
        self._ctx, self._repo, self._start = ctx, ctx.repo, start
        self.name, self.worktree = run.branch, run.worktree
        self.lock = ctx.branch_locks[self.name]

    async def tip(self) -> Sha:
        """Makes the branch and its worktree, if they are not there."""
        branches = Branches(self._repo)
        [branch] = await branches.read(self.name)
        tip = branch.tip if branch else await self._last_kept() or await self._ctx.base_tip()
        if not branch:
            await branches.move(self.name, tip, lease=None)
        if not (branch and branch.worktree):
            await add_worktree(self._repo, self.worktree, tip, branch=self.name)
        return tip

    async def advance(self, tip: Sha, commit: Sha) -> bool:
        """False if a person has just moved it. Raises Halt if their edits are in the way."""
        return await Branches(self._repo).advance(self.name, tip, commit)

    async def with_edits(self) -> Sha:
        """The tip, after committing what a person has changed in the worktree."""
        tip, repo = await self.tip(), self._repo
        tree = await unsaved_tree(repo, self.worktree)
        if tree and await Git(self.worktree)("branch", "--show-current") == self.name:
            rules = replace(commits.rules(self._ctx), branch=self.name)
            tip = await rules.commit(tree, [tip], subjects("Keep the edits made by hand"))
            await Git(self.worktree)("reset", "--quiet", tip, config=NO_HOOKS)
        return tip

    async def _last_kept(self) -> Sha | None:
        """Where the branch begins; or where it was, if somebody has deleted it.

        Raises GitError if a finished task's commit is gone too: to go on would drop its work.
        """
        last = self._start
        for record in self._ctx.state.records.values():
            kept = record.landed if record.landed == record.head and not record.number else None
            if kept and (last is None or await self._repo.is_ancestor(last, kept)):
                last = kept
        return last
