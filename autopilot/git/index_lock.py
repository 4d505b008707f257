"""Holds a worktree's index.lock as git would, so that no git command changes its files meanwhile.

A line in the lock tells it from git's own, and an flock shows whether its holder lives.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OURS = b"autopilot is moving a branch. If it was killed, its next run removes this file.\n"
_NEXT_INDEX = "index.autopilot"


@contextmanager
def holding_index(git_dir: Path) -> Iterator[None]:
    """Raises FileExistsError if somebody else has the lock."""
    release_if_abandoned(git_dir)
    with (git_dir / "index.lock").open("xb", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _forget_next_index(git_dir)  # of a holder whose lock a person has removed
            lock.write(_OURS)
            yield
        finally:
            _release(git_dir)


def next_index(git_dir: Path) -> Path:
    """A copy for GIT_INDEX_FILE, which becomes the index when the lock is released."""
    copy, partial = git_dir / _NEXT_INDEX, git_dir / f"{_NEXT_INDEX}.lock"
    with suppress(FileNotFoundError):
        shutil.copy2(git_dir / "index", partial)
        partial.rename(copy)
    return copy


def release_if_abandoned(git_dir: Path) -> None:
    """Does for a holder that was killed what it would have done last."""
    path = git_dir / "index.lock"
    with suppress(FileNotFoundError, PermissionError, BlockingIOError), path.open("rb") as lock:
        if lock.read(len(_OURS)) == _OURS:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                _release(git_dir)


def _release(git_dir: Path) -> None:
    with suppress(FileNotFoundError):
        (git_dir / _NEXT_INDEX).rename(git_dir / "index")
    _forget_next_index(git_dir)
    (git_dir / "index.lock").unlink(missing_ok=True)


def _forget_next_index(git_dir: Path) -> None:
    for name in (_NEXT_INDEX, f"{_NEXT_INDEX}.lock"):
        (git_dir / name).unlink(missing_ok=True)
