"""`tick`: runs rounds until what they started has ended."""

import time

from autopilot.scheduler.dispatch import PendingLaunch, Rounds
from autopilot.scheduler.launch import Launch, LaunchRecord
from autopilot.scheduler.locks import note_tick
from autopilot.storage.state_paths import RepoStateDir

_POLL = 0.1  # seconds


def run_tick(rounds: Rounds) -> list[Launch]:
    """Returns the last launch of each target that it started."""
    note_tick()
    began = time.time()
    started: set[LaunchRecord] = set()
    waiting: set[LaunchRecord] = set()
    ended: dict[tuple[RepoStateDir, str], Launch] = {}

    def adjust(pending: PendingLaunch) -> PendingLaunch | None:
        again = pending.launch.schedule and pending.record in started
        if again and not pending.launch.failures and pending.why != "answered":
            return None  # or a run that outlasts its interval would never let us exit
        last = pending.repo.launches.get(pending.record)
        if pending.launch.polls and last and last.started_at < began:
            pending.at = began  # cron sets how often parked runs are polled
        return pending

    while True:
        round = rounds.run(adjust, began)
        started.update(round.started)
        waiting.update(round.started, round.listeners)
        listened = waiting - started
        for record in list(waiting):
            launch = record.read()
            if launch is None or launch.ended_at is not None:
                waiting.remove(record)
                if launch and record in started:
                    ended[record.home, launch.target] = launch
        if listened - waiting:
            continue  # it may have taken an answer since this round read the inbox
        if not waiting:
            return list(ended.values())
        time.sleep(_POLL)
        while not round.watcher.changed() and time.time() < min(round.alarms, default=float("inf")):
            time.sleep(_POLL)
