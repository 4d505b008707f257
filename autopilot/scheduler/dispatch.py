"""A round: read every schedule and repository once, and start what should be running.

A round keeps nothing in memory for the next, and only one goes on at a time, so the daemon and
`tick` can share the work and either can die at any point.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from autopilot.runs.run_spec import as_argument
from autopilot.scheduler.comment_listener import FOLLOW, ONCE, ListenerRecord, why_listen
from autopilot.scheduler.launch import Launch, LaunchRecord, log_file
from autopilot.scheduler.locks import scheduler_lock
from autopilot.scheduler.reaper import Reaper
from autopilot.scheduler.repo_snapshot import FileWatcher, RepoSnapshot
from autopilot.scheduler.restart_policy import needs_a_person, next_restart, retry_at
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
RETRY_AFTER_ERROR = 30  # seconds


@dataclass
class PendingLaunch:
    """A launch that should happen at `at`, if its target is free and there is room."""

    repo: RepoSnapshot
    record: LaunchRecord
    launch: Launch
    at: float
    why: str


@dataclass
class Round:
    """What a round started, and the changes and times that call for the next."""

    now: float
    watcher: FileWatcher = field(default_factory=FileWatcher)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    started: list[LaunchRecord] = field(default_factory=list)
    listeners: list[ListenerRecord] = field(default_factory=list)  # that it started
    alarms: list[float] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)

    def retry_later(self, warning: str) -> None:
        self.warnings.add(warning)
        self.alarms.append(self.now + RETRY_AFTER_ERROR)


class Rounds:
    def __init__(self, say: Callable[[str], None], max_runs: int = MAX_RUNS) -> None:
        self._say, self._max_runs = say, max_runs
        self._warned: set[str] = set()

    def run(
        self,
        adjust: Callable[[PendingLaunch], PendingLaunch | None] = lambda pending: pending,
        tick_began: float | None = None,
    ) -> Round:
        with scheduler_lock():
            round = Round(time.time())
            repos = self._read(round)
            room = self._max_runs - sum(len(repo.alive) for repo in repos)
            found = (each for repo in repos for each in _pending_launches(repo, round))
            for pending in sorted(filter(None, map(adjust, found)), key=lambda each: each.at):
                if pending.at > round.now:
                    round.alarms.append(pending.at)
                elif room > 0 and not pending.repo.is_running(pending.launch.target):
                    room -= 1
                    self._start(pending, round)
            for repo in repos:
                try:
                    _listen(repo, round, tick_began)
                except OSError as error:
                    round.retry_later(f"{repo.home.checkout}: its comments are not read: {error}")
        for warning in sorted(round.warnings - self._warned):
            self._say(warning)
        self._warned = round.warnings
        return round

    def _read(self, round: Round) -> list[RepoSnapshot]:
        round.watcher.watch(user_folder() / "repos")
        round.watcher.watch(schedules_folder())
        schedules, problems = read_schedules()
        round.warnings.update(map(str, problems))
        homes, repos = _registered_repositories(), []
        for schedule in schedules:
            round.schedules[schedule.id] = schedule
            if schedule.next_run:
                round.watcher.watch(schedule_file(schedule.id))  # an editor may write in place
            if os.path.isdir(schedule.checkout):
                homes.append(schedule.home)
            elif schedule.next_run:
                round.warnings.add(f"{schedule.id} waits: {schedule.checkout} is not there")
        for home in dict.fromkeys(homes):
            try:
                repo = RepoSnapshot(home, round.watcher)
                Reaper(repo, round.schedules, self._say).reap(time.time())
                repos.append(repo)
            except OSError as error:  # in one repository, it must not stop the others
                round.retry_later(f"{home.checkout} is skipped for now: {error}")
        return repos

    def _start(self, pending: PendingLaunch, round: Round) -> None:
        record, why, now = pending.record, pending.why, datetime.now(UTC)
        launch = pending.launch.model_copy(update={"started_at": now.timestamp()})
        try:
            pending.repo.save(record, launch)
            if launch.schedule and launch.due:
                schedule = round.schedules[launch.schedule].started(launch.due, now)
                save_schedule(schedule)
                round.schedules[schedule.id] = schedule
                why += schedule.last_run.lateness if schedule.last_run else ""
            record.start(launch)
        except (OSError, ValueError) as error:  # ValueError: a NUL, which no command can hold
            round.retry_later(f"{launch.target} could not be started: {error}")
            return
        pending.repo.alive.add(record)
        round.started.append(record)
        round.watcher.dirty = True
        if not launch.polls:
            self._say(f"Started {launch.target} in {record.home.checkout}: {why}")


def _listen(repo: RepoSnapshot, round: Round, tick_began: float | None) -> None:
    """The daemon's listener lasts while anything waits. That of a tick reads once."""
    record = ListenerRecord(repo.home)
    last = record.latest(round.watcher, round.now)
    if (last and last.ended_at is None) or not (why := why_listen(repo, round.watcher)):
        return
    if last and needs_a_person(last):
        log = log_file(repo.home, last.command)
        round.warnings.add(f"{repo.home.checkout}: its comments cannot be read. See {log}")
    if last and tick_began is None and retry_at(last) > round.now:
        round.alarms.append(retry_at(last))
        return
    if last and tick_began and last.started_at >= tick_began and (last.failures or why == "read"):
        return
    command, failures = ONCE if tick_began else FOLLOW, last.failures if last else 0
    launch = Launch(target="comments", command=command, started_at=round.now, failures=failures)
    record.write(launch)
    record.start(launch)
    round.listeners.append(record)
    round.watcher.dirty = True


def _registered_repositories() -> list[RepoStateDir]:
    """Sets damaged entries aside. The next run in such a repository writes its entry again."""
    for file in user_folder().glob("repos/*/checkout"):
        if RepoStateDir(Path(file.read_text("utf-8", "replace"))).folder != file.parent:
            set_aside(file, "it does not name the checkout, where no run is restarted for now")
    return known_repositories()


def _pending_launches(repo: RepoSnapshot, round: Round) -> Iterator[PendingLaunch]:
    for schedule in round.schedules.values():
        if schedule.home == repo.home and (pending := _scheduled(repo, schedule, round.now)):
            yield pending
    for run in repo.runs:
        if run.running or run.record in repo.alive:
            continue
        target, last = run.spec.target, repo.launches.get(run.record)
        answered_at = repo.answered_at(run.record.name)
        if restart := next_restart(run.spec.ending, run.written_at, answered_at, last):
            why, at = restart
            command = ["run", as_argument(target), "--unattended"]
            launch = Launch(target=target, command=command, started_at=round.now)
            if last:  # the reaper has deleted it if a person has run the run since
                launch.failures = last.failures
                launch.polls = last.polls + 1 if why == "poll" else 0
            yield PendingLaunch(repo, run.record, launch, at, why)


def _scheduled(repo: RepoSnapshot, schedule: Schedule, now: float) -> PendingLaunch | None:
    record = LaunchRecord.of_schedule(repo.home, schedule.id)
    last = repo.launches.get(record)
    due = schedule.next_run if schedule.next_run and schedule.next_run.timestamp() <= now else None
    answered = False
    if schedule.plans_todos and schedule.last_run:
        started_at = last.started_at if last else schedule.last_run.started.timestamp()
        answered = repo.answered_at(repo.home.run(schedule.target).name) > started_at
    if schedule.watches and schedule.next_run:  # an answer, or a tick, brings its look forward
        due = datetime.fromtimestamp(now, UTC)
        at = max(0 if answered else schedule.next_run.timestamp(), retry_at(last))
        why = "answered" if answered else "poll"
    elif due:
        at, why = max(due.timestamp(), retry_at(last)), f"schedule {schedule.id}"
    elif schedule.plans_todos and schedule.last_run and (answered or (last and last.failures)):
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
    launch.polls = int(why == "poll")
    return PendingLaunch(repo, record, launch, at, why)
