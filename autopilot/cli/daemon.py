"""daemon and tick."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, validators

from autopilot.cli.terminal import ExitStatus, say, say_stderr
from autopilot.scheduler.dispatch import MAX_RUNS, Rounds
from autopilot.scheduler.locks import DaemonRunning, daemon_lock
from autopilot.scheduler.tick import run_tick

_MaxRuns = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def daemon(*, max_runs: _MaxRuns = MAX_RUNS) -> int:
    """Start scheduled runs and restart interrupted ones, in all your repositories.

    Example: `autopilot daemon`

    Args:
        max_runs: The most runs at the same time.
    """
    from autopilot.scheduler.loop import run_daemon

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(ExitStatus.OK))
    try:
        with daemon_lock():
            _log(f"The daemon is running as process {os.getpid()}. Runs continue if it stops")
            run_daemon(Rounds(_log, max_runs), _log)
    except DaemonRunning:
        say_stderr("your daemon is already running. See `autopilot schedule list`")
        return ExitStatus.ALREADY_RUNNING


def tick(*, max_runs: _MaxRuns = MAX_RUNS) -> int:
    """Run what is due, parked or interrupted, wait for it, and exit. For cron.

    Example: `autopilot tick`

    Args:
        max_runs: The most runs at the same time.
    """
    ended = run_tick(Rounds(_log, max_runs))
    statuses = {launch.status for launch in ended}
    for status in (ExitStatus.BAD_INPUT, ExitStatus.NEEDS_PERSON):
        if status in statuses:
            return status
    return ExitStatus.OK if statuses <= {ExitStatus.OK} else ExitStatus.BLOCKED


def _log(line: str) -> None:
    with suppress(OSError):  # a closed or full log must not stop the scheduler
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")
