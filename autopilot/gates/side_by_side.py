"""When a PR's next command may start beside the one before, and whether two ran at once."""

import asyncio
import math
from pathlib import Path

from autopilot.core.criteria import Criterion
from autopilot.core.settings import Settings
from autopilot.git.repository import Repository
from autopilot.jobs.folder import RESULT, job_folder
from autopilot.jobs.pool import Pool
from autopilot.jobs.work import WORK

_HEAD_START = 0.25  # seconds. A command that ends within it is not worth a second worktree
_POLL_EVERY = 0.05


class SideBySide:
    def __init__(self, repo: Repository, settings: Settings) -> None:
        self._repo, self._settings = repo, settings
        self._remote = settings.runner.kind != "local"

    def allows(self, *commands: Criterion) -> bool:
        """One that must fail would pass for finding its port taken."""
        settings = self._settings
        if 1 in (settings.max_parallel, settings.verify_parallel):
            return False
        if self._remote and self._repeats_setup:  # how long it takes there is not known
            return False
        return all(0 in (each.expect.exit_codes or (0,)) for each in commands)

    async def head_start(self, job_id: str, running: asyncio.Task[object]) -> None:
        """Returns when the next command should start, which may be when this one has ended."""
        while not running.done() and self._span(job_id)[0] == math.inf:
            await asyncio.wait([running], timeout=_POLL_EVERY)
        await asyncio.wait([running], timeout=self.head_start_seconds())

    def head_start_seconds(self) -> float:
        """The next could have this one's worktree, where `setup` need not run again."""
        slots = Pool(self._repo).slots() if self._repeats_setup else []
        return max([_HEAD_START, *(slot.setup_seconds for slot in slots)])

    def overlapped(self, one: str, other: str) -> bool:
        """Read from the jobs' folders, so it also holds for those that an earlier run started."""
        starts, ends = zip(self._span(one), self._span(other), strict=True)
        return bool(max(starts) < min(ends))

    @property
    def _repeats_setup(self) -> bool:
        return bool(self._settings.setup and not self._settings.setup_inputs)

    def _span(self, job_id: str) -> tuple[float, float]:
        """When its command started and ended. Of a job on a worker, only its own ends are known."""
        folder = job_folder(self._repo.home, job_id)
        start, end = ("job.json", RESULT) if self._remote else (f"{WORK}.started", f"{WORK}.ended")
        return _written_at(folder / start), _written_at(folder / end)


def _written_at(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except FileNotFoundError:
        return math.inf  # not yet
