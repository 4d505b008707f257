"""Sorts out what a job did with git: only its own edits go on, and none that it put aside is lost.

The job's commits are read through the user's repository, never through the job's own config.
"""

from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.git.command import Git
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.jobs.setup_artifacts import SetupArtifacts
from autopilot.jobs.supervisor_client import Stages


@dataclass(frozen=True)
class OwnEdits:
    repo: Repository
    stages: Stages
    worktree: PooledWorktree
    artifacts: SetupArtifacts
    start: Sha  # the commit that was checked out

    async def settle(self) -> None:
        """Once the work has ended."""
        private = self.worktree.private
        branch, head = private.head()
        if not (head and private.was_used()):
            return
        await self._rescue_work_beside(head)
        fork, merged = await self._other_work_under(head)
        if not fork or (not merged and await self._is_an_edit(fork, branch)):
            return
        if private.rebased():  # so the work that it began with came along
            fork, merged = self.start, [fork, *merged]
        await self._replay(fork, merged)

    async def _rescue_work_beside(self, head: Sha) -> None:
        private, theirs = self.worktree.private, self.worktree.user.refs.values()
        for tip in {*private.stashes(), *private.refs("heads").values()} - {*theirs, head}:
            if await self._own_commits(tip, f"^{head}"):
                await self._copy_objects(tip)
                await self.repo.pin_ref(f"rescued/{tip}", tip)
                where = f"refs/autopilot/rescued/{tip}"
                self.stages.note(f"It left work in a stash or on a branch: see {where}")

    async def _other_work_under(self, head: Sha) -> tuple[Sha | None, list[Sha]]:
        """The commit on which its own begin, and those of other people that they merge."""
        private = self.worktree.private
        rows = [row.split() for row in await self._own_commits(head, "--first-parent", "--parents")]
        fork = next(map(Sha, rows[-1][1:]), None) if rows else head
        merged = [Sha(parent) for row in rows for parent in row[2:]]
        merged += private.merging()
        if private.amended(self.start) and fork == await self.repo.resolve(f"{self.start}^"):
            fork = self.start
        merged = [commit for commit in merged if not await self._own_commits(commit)]
        for commit in filter(None, (fork, *merged)):
            if not await self.repo.resolve(commit):  # the job fetched it
                await self._copy_objects(commit)
        return fork, [each for each in merged if not await self.repo.is_ancestor(each, self.start)]

    async def _is_an_edit(self, fork: Sha, branch: str | None) -> bool:
        """To go back within the PR's own work is one, unless the job left for another branch."""
        on_purpose = branch == self.worktree.refs.branch or self.worktree.private.was_reset_to(fork)
        return fork == self.start or (on_purpose and await self._is_of_this_pr(fork))

    async def _is_of_this_pr(self, commit: Sha) -> bool:
        return await self.repo.is_ancestor(self._base, commit) and await self.repo.is_ancestor(
            commit, self.start
        )

    async def _replay(self, fork: Sha, merged: list[Sha]) -> None:
        repo, found = self.repo, fork
        for commit in merged:  # what it would hold, had it edited nothing
            tree = (await repo.merge_tree(found, commit)).tree
            found = await repo.scratch_commit(tree, found, commit)
        held = await self.artifacts.snapshot_work(self.worktree, self.start, self.stages.folder)
        edits = await repo.scratch_commit(held, found, message="What the worktree held")
        start = await repo.scratch_commit(await repo.tree(self.start), found)
        moved = await repo.merge_tree(edits, start, since=found)
        if moved.conflicts and not merged and await self._is_of_this_pr(fork):
            return  # it began the PR's work again
        await repo.pin_ref(f"rescued/{edits}", edits)
        await self.worktree.replace_snapshot(moved.tree, self.start)
        other = (merged or [fork])[0][:8]
        self.stages.note(f"It had moved to commit {other}. Only its edits since then are kept")

    async def _own_commits(self, tip: Sha, *options: str) -> list[str]:
        worktree = self.worktree
        given = {self.start, self._base, *worktree.user.refs.values(), *worktree.private.fetched()}
        listing = ("rev-list", "--ignore-missing", *options, tip, "--stdin")
        found = await self._git.attempt(*listing, stdin="".join(f"^{id}\n" for id in given))
        return [] if found.code else found.out.splitlines()

    async def _copy_objects(self, tip: Sha) -> None:
        pack = str(self.worktree.user.common / "objects/pack/pack")
        await self._git("pack-objects", "--quiet", "--revs", pack, stdin=f"{tip}\n^{self.start}\n")

    @property
    def _base(self) -> Sha:
        return self.worktree.refs.base or self.start

    @property
    def _git(self) -> Git:
        """It reads the job's objects too. Their path is quoted, since a colon would part it."""
        path = str(self.worktree.private.folder / "objects")
        quoted = '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
        return Git(self.repo.checkout, env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted})
