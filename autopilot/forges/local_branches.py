"""Moving the user's own branches without disturbing any checkout of them."""

from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.forge import BranchMoved, PushRejected
from autopilot.git.command import Git, GitResult
from autopilot.git.repository import Repository
from autopilot.git.stale_locks import deleting_refs
from autopilot.git.worktrees import common_folder

# A worktree looks detached during a rebase or a bisection. These files name its branches then.
_BUSY_FILES = (
    "rebase-merge/head-name",
    "rebase-merge/update-refs",
    "rebase-apply/head-name",
    "BISECT_START",
)


@dataclass(frozen=True)
class Branch:
    name: str
    tip: Sha
    tree: Sha
    worktree: Path | None  # where it is checked out


class Branches:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo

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
        [branch] = await self.read(name)
        if not branch or branch.tip != old:
            return False
        if branch.worktree:
            result = await Git(branch.worktree).attempt(
                *("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", new),
                config={f"branch.{name}.mergeOptions": ""},
                allow_timeout=True,  # a post-merge hook may hang after the branch has moved
            )
        else:
            async with self._repo.lock:  # unlike update-ref, it refuses a branch that is in use
                result = await self._repo.git.attempt(
                    *("fetch", "--no-tags", "--no-prune", "--no-write-fetch-head"),
                    *("--no-recurse-submodules", ".", f"{new}:refs/heads/{name}"),
                    config={"protocol.file.allow": "always"},
                )
        tip = await self._repo.branch_tip(name)
        if tip and await self._repo.is_ancestor(new, tip):
            return True
        if tip != old:
            return False
        raise Halt("person", await self._obstacle(branch, result))

    async def _obstacle(self, branch: Branch, result: GitResult) -> str:
        name, worktree = branch.name, branch.worktree
        if not result.code:
            return (
                f"{worktree} left {name} at the instant of the merge, so the branch that it went "
                "to may have been fast-forwarded instead. See `git reflog` there"
            )
        if files := [line.strip() for line in result.err.splitlines() if line.startswith("\t")]:
            return (
                f"Merging into {name} would overwrite your changes in {worktree}: "
                f"{one_line(', '.join(files), 600)}. Commit, stash or move them"
            )
        if not worktree and (busy := await self._worktree_using(branch)):
            return f"{name} is being rebased or bisected in {busy}. Finish or abort that"
        where = worktree or self._repo.checkout
        return f"{name} cannot be advanced in {where}: {_git_message(result)}"

    async def _worktree_using(self, branch: Branch) -> Path | None:
        """The worktree that has it checked out, or is rebasing or bisecting it."""
        if branch.worktree:
            return branch.worktree
        common = await common_folder(self._repo)
        spellings = {branch.name, f"refs/heads/{branch.name}"}
        for folder in (common, *common.glob("worktrees/*")):
            if any(spellings.intersection(_lines(folder / name)) for name in _BUSY_FILES):
                return Path(next(iter(_lines(folder / "gitdir")), folder)).parent
        return None


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8", "surrogateescape").splitlines()
    except OSError:
        return []


def _git_message(result: GitResult) -> str:
    return one_line(result.err or result.out, 600)
