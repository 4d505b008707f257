"""`tick`: rounds until what they started has ended."""

import time
from dataclasses import replace

from autopilot.scheduler.dispatch import PendingLaunch, Rounds
from autopilot.scheduler.launches import Launch, LaunchRecord
from autopilot.scheduler.locks import note_tick

_GLANCE = 0.1


def run_tick(rounds: Rounds) -> list[Launch]:
    """How each thing that it started last ended."""
    note_tick()
    began = time.time()
    started: set[LaunchRecord] = set()
    ended: dict[str, Launch] = {}
    waiting: set[LaunchRecord] = set()

    def adjust(wanted: PendingLaunch) -> PendingLaunch | None:
        if wanted.launch.schedule and wanted.slot in started and not wanted.launch.failures:
            return None  # or a run that outlasts its interval would keep us for ever
        last = wanted.survey.launches.get(wanted.slot)
        if wanted.launch.looks and last and last.started_at < began:
            return replace(wanted, at=began)  # cron sets how often parked runs are looked at
        return wanted

    while True:
        round = rounds.make(adjust)
        started.update(round.started)
        waiting.update(round.started)
        for slot in list(waiting):
            launch = slot.read()
            if launch is None or launch.ended_at is not None:
                waiting.remove(slot)
                ended |= {f"{slot.home.checkout} {launch.target}": launch} if launch else {}
        if not waiting:
            return list(ended.values())
        time.sleep(_GLANCE)
        while not round.lookout.changed() and time.time() < min(round.alarms, default=float("inf")):
            time.sleep(_GLANCE)
