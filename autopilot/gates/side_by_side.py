"""Decides when a PR's next command may start beside the one that is running."""

import asyncio
import math

from autopilot.core.criteria import Criterion
from autopilot.core.settings import Settings
from autopilot.git.repository import Repository
from autopilot.jobs.folder import job_folder
from autopilot.jobs.pool import Pool
from autopilot.jobs.work import WORK

_HEAD_START = 0.25  # seconds. A command that ends within it is not worth a second worktree
_QUICK_SETUP = 0.5
_POLL_EVERY = 0.05


class Pacer:
    def __init__(self, repo: Repository, settings: Settings) -> None:
        self._repo, self._settings = repo, settings
        self._remote = settings.runner.kind != "local"
        self._seconds: dict[tuple[str, ...], float] = {}  # of each command's latest job

    def may_overlap(self, command: Criterion) -> bool:
        """One that must fail would pass for finding its port taken."""
        settings, codes = self._settings, command.expect.exit_codes
        has_slots = 1 not in (settings.max_parallel, settings.verify_parallel)
        return has_slots and (codes is None or 0 in codes)

    def note(self, command: Criterion, seconds: float) -> None:
        self._seconds[command.argv] = seconds

    def has_begun(self, job_id: str) -> bool:
        """Whether it got as far as its command. On a worker, it may have."""
        folder = job_folder(self._repo.home, job_id)
        return (folder if self._remote else folder / f"{WORK}.started").exists()

    async def head_start(
        self, command: Criterion, job_id: str, running: asyncio.Task[object]
    ) -> None:
        """Returns when the next command should start, which may be when this one has ended."""
        while not (running.done() or self.has_begun(job_id)):
            await asyncio.wait([running], timeout=_POLL_EVERY)
        await asyncio.wait([running], timeout=_HEAD_START)
        if not (running.done() or self._outlasts_setup(command)):
            await asyncio.wait([running])

    def _outlasts_setup(self, command: Criterion) -> bool:
        """The next could wait for this one's worktree, where `setup` need not run again."""
        if not self._settings.setup:
            return True
        known = (slot.setup_seconds for slot in Pool(self._repo).slots())
        setup = math.inf if self._remote else max(known, default=0)
        # The job that was timed may have included a `setup` of its own.
        return setup <= _QUICK_SETUP or self._seconds.get(command.argv, 0) > 2 * setup
