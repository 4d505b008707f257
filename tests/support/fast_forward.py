"""The real `autopilot run`, in this process, on a clock that jumps whenever every PR is asleep.

    with fast_forward(tmp_path) as night:
        night.github.later(3600, ...)
        night.plan(pr("a"))
        night.run()

The forge is the GitHub test server, and `forge.poll` has its default. Nothing runs beside the test,
so the outside world acts through the server's hooks. A PR that waits its turn to merge is not
asleep, so no story here may have one sleep while another queues behind it.
"""

import asyncio
import contextlib
import io
import os
import time
from types import SimpleNamespace
from unittest.mock import patch

from autopilot.actions import wiring
from autopilot.actions.comments import listening
from autopilot.cli.main import build_app
from autopilot.engine import driver, loop, run_state
from autopilot.forges.github.forge import GitHubForge
from autopilot.jobs import retry
from autopilot.pipeline import late_checks, merge, publish, wait_for_ci
from tests.support.github.host import GitHubHost
from tests.support.hosted import HostedProject
from tests.support.project import PLAN


class Clock:
    def __init__(self):
        self._start, self.elapsed = int(time.time()), 0
        self.on_jump = lambda due: due  # when to wake those who are due then
        self._driven, self._sleepers = 0, {}

    def time(self):
        return self._start + self.elapsed

    monotonic = time

    async def sleep(self, seconds):
        alarm = asyncio.Event()
        self._sleepers[alarm] = self.elapsed + seconds
        try:
            self._jump()
            await alarm.wait()
        finally:
            self._sleepers.pop(alarm, None)

    async def drive(self, *args):
        self._driven += 1
        try:
            await driver.drive(*args)
        finally:
            self._driven -= 1
            self._jump()

    def _jump(self):
        if self._sleepers and len(self._sleepers) == self._driven:
            self.elapsed = self.on_jump(min(self._sleepers.values()))
            for alarm in [alarm for alarm, due in self._sleepers.items() if due <= self.elapsed]:
                del self._sleepers[alarm]
                alarm.set()


class Night(HostedProject):
    def __init__(self, host, desk, clock):
        super().__init__(host, desk)
        self.settings(forge=host.settings)
        self.clock = clock

    def run(self, *flags, expect=0, plan=PLAN):
        """Returns what it printed."""
        clock, printed = self.clock, io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)

        async def open_forge(repo, settings, token):
            return GitHubForge(repo, settings, token, clock=clock.time)

        sleepy = SimpleNamespace(**{**vars(asyncio), "sleep": clock.sleep})
        changes = [
            patch.dict(os.environ, self.env),
            patch.object(wiring, "open_forge", open_forge),
            patch.object(loop, "drive", clock.drive),
            *(
                patch.object(each, "time", clock)
                for each in (run_state, driver, retry, merge, publish, wait_for_ci, late_checks)
            ),
            *(
                patch.object(each, "asyncio", sleepy)
                for each in (retry, merge, publish, wait_for_ci)
            ),
            # Its polls would fall by the real clock. It still reads when the inbox changes.
            patch.object(listening, "time", SimpleNamespace(time=time.time, monotonic=lambda: 0)),
            contextlib.chdir(self.path),
            contextlib.redirect_stdout(printed),
        ]
        with contextlib.ExitStack() as stack:
            for change in changes:
                stack.enter_context(change)
            status = build_app()(["run", plan, *flags])
        text = printed.buffer.getvalue().decode()
        assert status == expect, f"exit {status}\n{text}"
        return text


@contextlib.contextmanager
def fast_forward(folder):
    clock = Clock()
    with contextlib.closing(GitHubHost(folder, validate=False, clock=clock.time)) as host:
        yield Night(host, folder / "agent", clock)
