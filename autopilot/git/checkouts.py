"""The repository's worktrees, and what a person is in the middle of in each."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autopilot.git.index_lock import release_if_abandoned
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
}
# A worktree looks detached during a rebase or a bisection. These files name its branches then.
_BUSY_FILES = (
    "rebase-merge/head-name",
    "rebase-merge/update-refs",
    "rebase-apply/head-name",
    "BISECT_START",
)
SWITCHING = frozenset({"switch", "checkout"})
# These write the index first and HEAD or the branch later, and hold no lock in between.
MOVING_HEAD = SWITCHING | {"commit", "merge", "pull", "rebase", "reset", "cherry-pick", "revert"}


@dataclass(frozen=True)
class Checkout:
    path: Path
    git_dir: Path

    @property
    def unfinished(self) -> str | None:
        """The operation that waits there to be continued or aborted."""
        return next((w for name, w in _UNFINISHED.items() if (self.git_dir / name).exists()), None)

    @property
    def head(self) -> list[str]:
        """What its HEAD file says, which changes with each switch."""
        return _lines(self.git_dir / "HEAD")

    @property
    def activity(self) -> object:
        """Cheap, and different once a git command has begun to change something there."""
        found = []
        for name in ("index", "COMMIT_EDITMSG"):
            with suppress(OSError):
                status = (self.git_dir / name).stat()
                found.append((status.st_ino, status.st_mtime_ns))
        return found

    def is_rebasing_or_bisecting(self, branch: str) -> bool:
        spellings = {branch, f"refs/heads/{branch}"}
        return any(spellings.intersection(_lines(self.git_dir / name)) for name in _BUSY_FILES)


async def checkouts(repo: Repository) -> list[Checkout]:
    return checkouts_of(repo.checkout, await common_folder(repo))


def checkouts_of(checkout: Path, common: Path) -> list[Checkout]:
    # The main worktree of a submodule, or of a separate git folder, is not that folder's parent.
    link = "".join(_lines(checkout / ".git")).removeprefix("gitdir: ")
    separate = link and (checkout / link).resolve() == common
    found = [Checkout(checkout.resolve() if separate else common.parent, common)]
    for entry in common.glob("worktrees/*"):
        found += [Checkout((entry / to).resolve().parent, entry) for to in _lines(entry / "gitdir")]
    return found


async def release_abandoned_locks(repo: Repository) -> None:
    for checkout in await checkouts(repo):
        release_if_abandoned(checkout.git_dir)


def running_commands() -> dict[Path, set[str]]:
    """The git commands that run now, by folder. Not one whose hook has started autopilot."""
    import psutil

    found: dict[Path, set[str]] = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "git" and process not in psutil.Process().parents():
                found.setdefault(Path(process.cwd()), set()).add(_command(process.cmdline()))
    return found


def _command(argv: list[str]) -> str:
    words = iter(argv[1:])
    for word in words:
        if word in ("-c", "-C", "--git-dir", "--work-tree"):
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""


def _lines(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).splitlines()
    except OSError:
        return []
