"""A round: look at everything once, and start what should be running.

A round keeps nothing in memory for the next, and only one goes on at a time, so the daemon and
`tick` can share the work and either can die at any point.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from autopilot.runs.spec import as_argument
from autopilot.scheduler.file_watcher import FileWatcher
from autopilot.scheduler.launches import Launch, LaunchRecord, launches_folder
from autopilot.scheduler.locks import scheduler_lock
from autopilot.scheduler.reaper import Reaper
from autopilot.scheduler.repo_snapshot import RepoSnapshot
from autopilot.scheduler.restart_policy import Stopped, next_resume, retry_at
from autopilot.scheduler.schedules import (
    Schedule,
    read_schedules,
    save_schedule,
    schedule_file,
    schedules_folder,
)
from autopilot.storage.state_paths import RepoStateDir, known_repositories, user_folder
from autopilot.storage.stored_json import set_aside

MAX_RUNS = 8

_AFTER_ERROR = 30  # seconds


@dataclass(frozen=True)
class PendingLaunch:
    """A launch that should happen at `at`, if its target is free and there is room."""

    survey: RepoSnapshot
    slot: LaunchRecord
    launch: Launch
    at: float
    why: str


@dataclass
class Round:
    """What a round did, and what calls for the next."""

    now: float
    lookout: FileWatcher = field(default_factory=FileWatcher)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    started: list[LaunchRecord] = field(default_factory=list)
    alarms: list[float] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)


class Rounds:
    def __init__(self, say: Callable[[str], None], max_runs: int = MAX_RUNS) -> None:
        self._say, self._max_runs = say, max_runs
        self._warned: set[str] = set()

    def make(
        self, adjust: Callable[[PendingLaunch], PendingLaunch | None] = lambda wanted: wanted
    ) -> Round:
        with scheduler_lock():
            round = Round(time.time())
            surveys = self._survey(round)
            room = self._max_runs - sum(len(survey.alive) for survey in surveys)
            found = (each for survey in surveys for each in _wanted(survey, round))
            for wanted in sorted(filter(None, map(adjust, found)), key=lambda each: each.at):
                if wanted.at > round.now:
                    round.alarms.append(wanted.at)
                elif room > 0 and not wanted.survey.occupied(wanted.launch.target):
                    room -= 1
                    self._start(wanted, round)
        for warning in sorted(round.warnings - self._warned):
            self._say(warning)
        self._warned = round.warnings
        return round

    def _survey(self, round: Round) -> list[RepoSnapshot]:
        round.lookout.watch(user_folder() / "repos")
        round.lookout.watch(schedules_folder())
        schedules, problems = read_schedules()
        round.warnings.update(map(str, problems))
        round.schedules = {schedule.id: schedule for schedule in schedules}
        for schedule in schedules:
            if schedule.next_run:
                round.lookout.watch(schedule_file(schedule.id))  # an editor may write in place
                if not schedule.checkout.is_dir():
                    round.warnings.add(f"{schedule.id} waits: {schedule.checkout} is not there")
        surveys = []
        _set_aside_damaged_entries()
        homes = [
            *known_repositories(),
            *(each.home for each in schedules if each.checkout.is_dir()),
        ]
        for home in dict.fromkeys(homes):
            try:
                round.lookout.watch(launches_folder(home))
                survey = RepoSnapshot(home, round.lookout)
                Reaper(survey, round.schedules, self._say).settle(time.time())
                surveys.append(survey)
            except OSError as error:  # one repository's trouble must not stop the others
                round.warnings.add(f"{home.checkout} is passed over for now: {error}")
                round.alarms.append(round.now + _AFTER_ERROR)
        return surveys

    def _start(self, wanted: PendingLaunch, round: Round) -> None:
        slot, why, now = wanted.slot, wanted.why, datetime.now(UTC)
        launch = wanted.launch.model_copy(update={"started_at": now.timestamp()})
        try:
            slot.announce(launch)
            if launch.schedule and launch.due:
                schedule = round.schedules[launch.schedule].started(launch.due, now)
                save_schedule(schedule)
                round.schedules[schedule.id] = schedule
                why += schedule.last_run.lateness if schedule.last_run else ""
            slot.start(launch)
        except (OSError, ValueError) as error:  # ValueError: a NUL, which no command can hold
            round.warnings.add(f"{launch.target} could not be started: {error}")
            round.alarms.append(round.now + _AFTER_ERROR)
            return
        wanted.survey.launches[slot] = launch
        wanted.survey.alive.add(slot)
        round.started.append(slot)
        round.lookout.expect_change()
        if not launch.looks:
            self._say(f"Started {launch.target} in {slot.home.checkout}: {why}")


def _set_aside_damaged_entries() -> None:
    """A repository's entry names its checkout. The next run there writes it again."""
    for file in user_folder().glob("repos/*/checkout"):
        if RepoStateDir(Path(file.read_text("utf-8", "replace"))).folder != file.parent:
            set_aside(file, "it does not name the checkout, where no run is restarted for now")


def _wanted(survey: RepoSnapshot, round: Round) -> Iterator[PendingLaunch]:
    for schedule in round.schedules.values():
        if schedule.home == survey.home and (wanted := _scheduled(survey, schedule, round.now)):
            yield wanted
    for run in survey.runs:
        answered_at = survey.answered_at(run.slot.name)
        facts = Stopped(run.spec.ending, run.written_at, answered_at, survey.launches.get(run.slot))
        if not run.running and run.slot not in survey.alive and (resume := next_resume(facts)):
            launch = Launch(
                target=run.spec.target,
                command=["run", as_argument(run.spec.target), "--unattended"],
                started_at=round.now,
                failures=facts.ours.failures if facts.ours else 0,
                looks=facts.ours.looks + 1 if facts.ours and resume.why == "another look" else 0,
            )
            yield PendingLaunch(survey, run.slot, launch, resume.at, resume.why)


def _scheduled(survey: RepoSnapshot, schedule: Schedule, now: float) -> PendingLaunch | None:
    slot = LaunchRecord.of_schedule(survey.home, schedule.id)
    last = survey.launches.get(slot)
    due = schedule.next_run if schedule.is_due(now) else None
    if due:
        at, why = max(due.timestamp(), retry_at(last)), f"schedule {schedule.id}"
    elif schedule.kind == "todos" and schedule.last_run:
        started_at = last.started_at if last else schedule.last_run.started.timestamp()
        answered = survey.answered_at(survey.home.run(schedule.target).name) > started_at
        if not (answered or (last and last.failures)):
            return None
        at, why = 0 if answered else retry_at(last), "answered"
    else:
        return None
    launch = Launch(
        target=schedule.target,
        command=schedule.command(due, datetime.fromtimestamp(now, UTC)),
        started_at=now,
        schedule=schedule.id,
        due=due,
        failures=last.failures if last else 0,
    )
    return PendingLaunch(survey, slot, launch, at, why)
