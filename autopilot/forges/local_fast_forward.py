"""Fast-forwards a branch while a person may be using git in the same repository.

`git merge` moves whichever branch is checked out by then, and `git fetch` does not see a switch
that is under way. So this holds the index's lock throughout, and moves the branch by its name.
"""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.git.checkouts import MOVING_HEAD, SWITCHING, Checkout, checkouts, running_commands
from autopilot.git.command import Git, GitResult
from autopilot.git.index_lock import holding_index, next_index
from autopilot.git.repository import Repository

_PATIENCE = 20  # seconds. After that the PR gives up its place in the queue
_POLL = 0.1
_PATHS_AT_ONCE = 200


class _Busy(Exception):
    """`by_git`: a git command is seen at work, so it will end by itself."""

    def __init__(self, reason: str, *, by_git: bool) -> None:
        super().__init__(reason)
        self.by_git = by_git


class FastForward:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._left_as: dict[Checkout, object] = {}  # the activity of each, after our last change
        self._post_merge_hooks: dict[Path, Path] = {}

    async def __call__(self, branch: str, old: Sha, new: Sha) -> bool:
        """Moves any checkout of it too. False if it is no longer at `old`."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            attempt = asyncio.ensure_future(self._attempt(branch, old, new))
            try:
                moved, holder = await asyncio.shield(attempt)
            except asyncio.CancelledError:  # the files and the branch move together, or not at all
                await asyncio.gather(attempt, return_exceptions=True)
                raise
            except _Busy as busy:
                if time.monotonic() < deadline:
                    await asyncio.sleep(_POLL)
                    continue
                if busy.by_git:
                    raise Halt("wait", str(busy), until=time.time()) from None
                fix = "If no git command is running, delete that file. Then resume"
                raise Halt("person", f"{busy}. {fix}") from None
            if moved and holder:
                await self._run_post_merge_hook(holder.path)
            return moved

    async def _attempt(self, branch: str, old: Sha, new: Sha) -> tuple[bool, Checkout | None]:
        everywhere = await checkouts(self._repo)
        heads = {checkout: checkout.head for checkout in everywhere}
        tip, holder = await self._find(branch, everywhere)
        if tip != old:
            return False, None
        # If nobody has it checked out, anybody may be about to.
        ours = self._repo.home.folder.resolve()
        watched = [holder] if holder else [c for c in everywhere if ours not in c.path.parents]
        with ExitStack() as locks:
            self._lock(watched, holder, locks)
            if any(checkout.head != heads[checkout] for checkout in watched):
                raise _Busy("a checkout has just changed its branch", by_git=True)
            _refuse_if_in_use(branch, holder, everywhere)
            moved = await self._move(branch, old, new, holder)
        if holder:
            self._left_as[holder] = holder.activity
        return moved, holder

    async def _find(
        self, branch: str, everywhere: Sequence[Checkout]
    ) -> tuple[str | None, Checkout | None]:
        """Its tip, and where it is checked out."""
        ref = f"refs/heads/{branch}"
        format = "--format=%(refname) %(objectname) %(worktreepath)"
        name, _, rest = (await self._repo.git("for-each-ref", format, ref)).partition(" ")
        tip, _, folder = rest.partition(" ")
        if name != ref or not folder:
            return tip if name == ref else None, None
        # For a separate git folder, git gives that in place of the main worktree.
        return tip, next((c for c in everywhere if c.path == Path(folder).resolve()), everywhere[0])

    def _lock(self, watched: Sequence[Checkout], holder: Checkout | None, locks: ExitStack) -> None:
        """Raises _Busy. Processes are listed only after a sign of use, since that is slow."""
        unused = holder and self._left_as.get(holder) == holder.activity
        unused = unused and not any((c.git_dir / "index.lock").exists() for c in watched)
        running = {} if unused else running_commands()
        for checkout in watched:
            commands = running.get(checkout.path, set())
            if busy := commands & (MOVING_HEAD if holder else SWITCHING):
                raise _Busy(f"`git {min(busy)}` is running in {checkout.path}", by_git=True)
        for checkout in watched:
            commands = running.get(checkout.path, set())
            try:
                locks.enter_context(holding_index(checkout.git_dir))
            except FileExistsError as taken:
                if holder or "commit" not in commands:  # a commit stays on its own branch
                    raise _Busy(f"{taken.filename} exists", by_git=bool(commands)) from None
        # One that began since the list was made may have come and gone with the lock already.
        if not unused and any(running_commands().get(c.path, set()) & SWITCHING for c in watched):
            raise _Busy("a checkout is changing its branch", by_git=True)

    async def _move(self, branch: str, old: Sha, new: Sha, holder: Checkout | None) -> bool:
        repo, head = self._repo, holder.head if holder else None
        if holder:
            env = {"GIT_INDEX_FILE": str(next_index(holder.git_dir)), "GIT_LITERAL_PATHSPECS": "1"}
            files = Git(holder.path, env=env)
            await _update_files(files, branch, old, new)
        update = ("update-ref", "-m", "autopilot: fast-forward", f"refs/heads/{branch}", new, old)
        result = await Git(holder.path if holder else repo.checkout).attempt(*update)
        # `git switch --create` needs no lock on the index, and may have left for a branch at `old`.
        if holder and (result.code or holder.head != head) and await files("rev-parse", "@") != new:
            await _read_tree(files, new, old)
        if result.code and await repo.branch_tip(branch) == old:
            raise Halt("person", f"{branch} cannot be advanced: {_message(result)}")
        return not result.code

    async def _run_post_merge_hook(self, worktree: Path) -> None:
        git = Git(worktree)
        if worktree not in self._post_merge_hooks:
            hook = await git("rev-parse", "--git-path", "hooks/post-merge")
            self._post_merge_hooks[worktree] = worktree / hook
        if self._post_merge_hooks[worktree].exists():
            before = await git.attempt("rev-parse", "HEAD@{1}")  # such hooks compare with it
            if not before.code:
                await git.attempt("update-ref", "ORIG_HEAD", before.out)
            hook_run = ("hook", "run", "--ignore-missing", "post-merge", "--", "0")
            await git.attempt(*hook_run, allow_timeout=True)  # the branch has moved by now


def _refuse_if_in_use(branch: str, holder: Checkout | None, everywhere: Sequence[Checkout]) -> None:
    if holder and (operation := holder.unfinished):
        raise Halt("person", f"A {operation} is unfinished in {holder.path}. Finish or abort that")
    for checkout in everywhere:
        if checkout.is_rebasing_or_bisecting(branch):
            reason = f"{branch} is being rebased or bisected in {checkout.path}"
            raise Halt("person", f"{reason}. Finish or abort that")


async def _update_files(git: Git, branch: str, old: Sha, new: Sha) -> None:
    """Raises Halt, having changed nothing, if a person's edits are in the way."""
    listing = await git("diff-tree", "-r", "-z", "--no-renames", "--name-status", old, new)
    fields = listing.split("\0")
    changes = dict(zip(fields[1::2], fields[::2], strict=False))
    in_the_way = await _untracked(git, [path for path in changes if changes[path] == "A"])
    if not in_the_way:
        if not (await _read_tree(git, old, new)).code:
            return
        await git.attempt("update-index", "-q", "--refresh")  # a file may only have been touched
        if not (result := await _read_tree(git, old, new)).code:
            return
        edited = (await git("diff-index", "-z", "--name-only", old)).split("\0")
        if not (in_the_way := [path for path in edited if path in changes]):
            raise Halt("person", f"{branch} cannot be advanced in {git.folder}: {_message(result)}")
    raise Halt(
        "person",
        f"Merging into {branch} would overwrite your changes in {git.folder}: "
        f"{one_line(', '.join(in_the_way), 600)}. Commit, stash or move them",
    )


async def _untracked(git: Git, added: Sequence[str]) -> list[str]:
    """What lies where these files are to go. `read-tree` would overwrite what is ignored."""
    folders = {str(folder) for path in added for folder in PurePosixPath(path).parents}
    not_folders = [
        f for f in folders if (git.folder / f).is_symlink() or (git.folder / f).is_file()
    ]
    taken = [path for path in added if os.path.lexists(git.folder / path)] + not_folders
    found = []
    for start in range(0, len(taken), _PATHS_AT_ONCE):
        listed = await git("ls-files", "-z", "--others", "--", *taken[start:][:_PATHS_AT_ONCE])
        found += listed.split("\0")[:-1]
    return found


async def _read_tree(git: Git, old: Sha, new: Sha) -> GitResult:
    return await git.attempt("read-tree", "-m", "-u", "--no-recurse-submodules", old, new)


def _message(result: GitResult) -> str:
    return one_line(result.err or result.out, 600)
