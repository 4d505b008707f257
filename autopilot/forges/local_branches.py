"""Moving the user's own branches without disturbing any checkout of them."""

from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.forge import BranchMoved, PushRejected
from autopilot.forges.local_fast_forward import FastForward
from autopilot.git.checkouts import checkouts
from autopilot.git.command import GitResult
from autopilot.git.repository import Repository
from autopilot.git.stale_locks import deleting_refs


@dataclass(frozen=True)
class Branch:
    name: str
    tip: Sha
    tree: Sha
    worktree: Path | None  # where it is checked out


class Branches:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._fast_forward = FastForward(repo)

    async def read(self, *names: str) -> list[Branch | None]:
        """Several branches in one git call."""
        listing = await self._repo.git(
            "for-each-ref",
            "--format=%(refname:lstrip=2) %(objectname) %(tree) %(worktreepath)%00",
            *(f"refs/heads/{name}" for name in names),
        )
        found = {}
        for entry in listing.split("\0")[:-1]:
            name, tip, tree, worktree = entry.lstrip("\n").split(" ", 3)
            found[name] = Branch(name, Sha(tip), Sha(tree), Path(worktree) if worktree else None)
        return [found.get(name) for name in names]

    async def move(self, name: str, commit: Sha, lease: Sha | None) -> None:
        if lease and not await self._needs_moving(name, commit, lease):
            return
        result = await self._repo.git.attempt(
            "update-ref", "-m", "autopilot", f"refs/heads/{name}", commit, lease or ""
        )
        if result.code and await self._needs_moving(name, commit, lease):
            if "aborted by hook" in result.err:
                raise PushRejected(result.err)
            raise Halt("person", f"The branch {name} cannot be written: {_git_message(result)}")

    async def _needs_moving(self, name: str, commit: Sha, lease: Sha | None) -> bool:
        [branch] = await self.read(name)
        tip = branch.tip if branch else None
        if tip == commit:
            return False
        if tip != lease:
            raise BranchMoved(f"{name} is at {tip or 'nothing'}, not at {lease or 'nothing'}")
        if branch and (worktree := await self._worktree_using(branch)):
            raise Halt(
                "person",
                f"{name} is in use in {worktree}, so autopilot cannot move it. Finish there and "
                "switch to another branch, or run `git worktree prune` if that folder is gone",
            )
        return True

    async def delete(self, name: str, lease: Sha) -> None:
        [branch] = await self.read(name)
        if branch and branch.tip == lease and not await self._worktree_using(branch):
            repo, ref = self._repo, f"refs/heads/{name}"
            async with repo.lock, deleting_refs(repo.git, repo.home.folder, [ref]):
                result = await repo.git.attempt("update-ref", "-d", ref, lease)
                if result.code and await repo.branch_tip(name) == lease:
                    raise Halt(
                        "person", f"The branch {name} cannot be deleted: {_git_message(result)}"
                    )

    async def advance(self, name: str, old: Sha, new: Sha) -> bool:
        """Fast-forwards the branch, and any checkout of it. False if it is no longer at `old`."""
        return await self._fast_forward(name, old, new)

    async def _worktree_using(self, branch: Branch) -> Path | None:
        """The worktree that has it checked out, or is rebasing or bisecting it."""
        everywhere = await checkouts(self._repo)
        busy = (each.path for each in everywhere if each.is_rebasing_or_bisecting(branch.name))
        return branch.worktree or next(busy, None)


def _git_message(result: GitResult) -> str:
    return one_line(result.err or result.out, 600)
