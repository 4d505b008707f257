"""Notices files that changed in the user's checkout while an agent worked in a worktree."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from autopilot.core.ignored_files import is_litter
from autopilot.core.text import listed, printable
from autopilot.git.command import GitError
from autopilot.git.repository import Repository
from autopilot.jobs.supervisor_client import Stages
from autopilot.jobs.work import WORK
from autopilot.storage.async_locks import holding
from autopilot.storage.state_paths import PLANS, SETTINGS

_MAX_NAMED = 50
_MAX_WAIT = 30
_STATUS = (
    *("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"),
    *("--ignore-submodules=all", "--", f":!{PLANS}", f":!{SETTINGS}"),
)


async def checkout_edits(repo: Repository, stages: Stages) -> list[str]:
    """Uncommitted changes that date from the work. Nothing tells an agent's from a person's."""
    paths = []
    with suppress(OSError, GitError):  # it never began or ended; or the checkout is in a bad way
        began, ended = (stages.file(WORK, mark).stat().st_mtime_ns for mark in ("started", "ended"))
        if paths := await _changed(repo, began, ended):
            # A merge of ours looks the same while it is half done.
            async with asyncio.timeout(_MAX_WAIT), holding(repo.home.folder / "landing.lock"):
                paths = await _changed(repo, began, ended)
    if paths:
        stages.note(f"Changed in your checkout meanwhile: {listed(paths, _MAX_NAMED)}")
    return [stages.masking.mask(printable(path)) for path in paths[:_MAX_NAMED]]


async def _changed(repo: Repository, began: int, ended: int) -> list[str]:
    paths = (entry[3:] for entry in (await repo.git(*_STATUS)).split("\0")[:-1])
    edited = (path for path in paths if began <= _changed_at(repo.checkout / path) <= ended)
    return [path for path in edited if not _is_output(repo.checkout / path)]


def _is_output(file: Path) -> bool:
    """A log or an editor's file, or where this run's own output goes."""
    with suppress(OSError):
        if any(os.path.samestat(os.fstat(descriptor), file.stat()) for descriptor in (1, 2)):
            return True
    return is_litter(file.name)


def _changed_at(path: Path) -> int:
    """For a deleted file, the time of the folder that lost it."""
    return next(each for each in (path, *path.parents) if os.path.lexists(each)).lstat().st_ctime_ns
