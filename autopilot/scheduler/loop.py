"""The daemon: runs a round whenever a time comes due or a file changes, and otherwise sleeps."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NoReturn

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.date import DateTrigger

from autopilot.scheduler.dispatch import RETRY_AFTER_ERROR, Round, Rounds

_POLL = 0.7  # seconds between checks of what the last round watched
_LONGEST_WAIT = 300  # between rounds, for changes that nothing watches
_CLOCK_JUMP = 2


def run_daemon(rounds: Rounds, say: Callable[[str], None]) -> NoReturn:
    wake = threading.Event()
    timer = BackgroundScheduler(
        timezone=UTC,
        executors={"default": DebugExecutor()},  # setting an event needs no pool of threads
        job_defaults={"misfire_grace_time": None},  # or else a late job is dropped
    )
    timer.start()
    try:
        while True:
            wake.clear()
            try:
                round = rounds.run()
            except OSError as error:  # a full disk, say
                say(f"error: {error}. Trying again in {RETRY_AFTER_ERROR}s")
                time.sleep(RETRY_AFTER_ERROR)
                continue
            timer.remove_all_jobs()
            # APScheduler's own cron trigger starts the week on Monday, and mishandles DST.
            timer.add_job(wake.set, DateTrigger(_next_round(round), UTC))
            _wait(round, wake)
    finally:
        timer.shutdown(wait=False)


def _next_round(round: Round) -> datetime:
    due = (each.next_run.timestamp() for each in round.schedules.values() if each.next_run)
    # One that is due already waits for its target, for room or for a back-off.
    ahead = (at for at in due if at > round.now)
    return datetime.fromtimestamp(min([round.now + _LONGEST_WAIT, *round.alarms, *ahead]), UTC)


def _wait(round: Round, wake: threading.Event) -> None:
    # Timers stand still while the machine sleeps, and the wall clock does not.
    offset = time.time() - time.monotonic()
    while not wake.wait(_POLL) and not round.watcher.changed():
        if abs(time.time() - time.monotonic() - offset) > _CLOCK_JUMP:
            return
