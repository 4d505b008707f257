"""Clears the lock files left by a git that was killed while deleting refs.

Deleting a ref locks packed-refs, so such a lock would stop every later deletion.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from autopilot.git.command import Git

_STARTS_WITHIN = 10  # seconds. A lock that was taken later than this is somebody else's
_ENDS_WITHIN = 5  # git may have outlived the run that started it


@asynccontextmanager
async def deleting_refs(git: Git, state_folder: Path, refs: Sequence[str]) -> AsyncIterator[None]:
    """Notes the deletion, so that the next can clear up after it. Hold the repository's lock."""
    note = state_folder / "deleting-refs"
    if note.exists():
        common = git.folder / await git("rev-parse", "--git-common-dir")
        for name in ("packed-refs", *note.read_text("utf-8").splitlines()):
            await _remove_if_left(common / f"{name}.lock", note.stat().st_mtime)
    note.write_text("\n".join(refs), "utf-8")
    yield
    note.unlink()


async def _remove_if_left(lock: Path, began: float) -> None:
    with suppress(FileNotFoundError):
        taken = lock.stat().st_mtime
        if began <= taken <= began + _STARTS_WITHIN:
            await asyncio.sleep(min(taken + _ENDS_WITHIN - time.time(), _ENDS_WITHIN))
            if lock.stat().st_mtime == taken:
                lock.unlink()
