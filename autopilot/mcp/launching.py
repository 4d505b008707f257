"""Starts a detached run, and sees whether it got going."""

import asyncio
import time
from contextlib import suppress

import psutil

from autopilot.core.problems import BadInput
from autopilot.runs.identity import RunFolder, run_folders
from autopilot.scheduler.launch import log_file, start_detached
from autopilot.storage.state_paths import RepoStateDir

_PATIENCE = 20  # seconds; hosts give up on a call after about a minute
_LAST_WORDS = 700


async def launch(home: RepoStateDir, command: list[str], prefix: str) -> str | None:
    """The name of the run, once it has begun: a `cancel` sent any sooner would miss it.

    `prefix` is as much of that name as is known. None if it is still starting. Raises BadInput
    with the process's last words, if it ended without a run.
    """
    log, before = log_file(home, command), _written(home, prefix)
    said_before = log.stat().st_size if log.exists() else 0
    pid, deadline = start_detached(home, command), time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        alive = psutil.pid_exists(pid)
        for (run, name), at in _written(home, prefix).items():
            # Other runs write theirs too. Ours is the one whose lock our process has open.
            if at != before.get((run, name)) and (not alive or _holds(pid, run)):
                return name
        if not alive:
            said = log.read_bytes()
            words = (said[said_before:] or said)[-_LAST_WORDS:].decode(errors="replace")
            raise BadInput(f"the run did not start: {words.strip()}", f"Its output is in {log}")
        await asyncio.sleep(0.05)
    return None


def _written(home: RepoStateDir, prefix: str) -> dict[tuple[RunFolder, str], int]:
    """When each run last began or ended."""
    return {
        (run, info.target): (run.folder / "run.json").stat().st_mtime_ns
        for run, info in run_folders(home)
        if info.target.startswith(prefix)
    }


def _holds(pid: int, run: RunFolder) -> bool:
    with suppress(psutil.Error):
        return str(run.lock_file.resolve()) in {f.path for f in psutil.Process(pid).open_files()}
    return False
