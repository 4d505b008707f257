"""The daemon: makes a round whenever a time comes due or a file changes, and otherwise sleeps."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NoReturn

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger

from autopilot.scheduler.dispatch import Round, Rounds
from autopilot.scheduler.schedules import Schedule

_GLANCE = 0.7  # seconds between looks at what the last round watched
_ANYWAY = 300  # and between rounds, for what nothing watches
_AFTER_ERROR = 30
_JUMP = 2


class _DueTimes(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own cron trigger starts the week on Monday, and trips over clock changes."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        due = self._schedule.after(now) if previous else self._schedule.next_run
        return due and due.astimezone(UTC)


def run_daemon(rounds: Rounds, say: Callable[[str], None]) -> NoReturn:
    bell = threading.Event()
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={"default": DebugExecutor()},  # ringing a bell needs no pool of threads
        job_defaults={"misfire_grace_time": None},  # or else a late job is dropped
    )
    scheduler.start()
    try:
        while True:
            bell.clear()
            try:
                round = rounds.make()
            except OSError as error:  # a full disk, say
                say(f"error: {error}. Trying again in {_AFTER_ERROR}s")
                time.sleep(_AFTER_ERROR)
                continue
            scheduler.remove_all_jobs()
            for trigger in _triggers(round):
                scheduler.add_job(bell.set, trigger)
            _rest(round, bell)
    finally:
        scheduler.shutdown(wait=False)


def _triggers(round: Round) -> list[BaseTrigger]:
    alarm = datetime.fromtimestamp(min([round.now + _ANYWAY, *round.alarms]), UTC)
    # One that is due already waits for its target, for room or for a back-off.
    ahead = (s for s in round.schedules.values() if s.next_run and not s.is_due(round.now))
    return [DateTrigger(alarm, UTC), *map(_DueTimes, ahead)]


def _rest(round: Round, bell: threading.Event) -> None:
    # Timers stand still while the machine sleeps, and the clock on the wall does not.
    offset = time.time() - time.monotonic()
    while not bell.wait(_GLANCE) and not round.lookout.changed():
        if abs(time.time() - time.monotonic() - offset) > _JUMP:
            return
