"""A schedule, and the folder that holds one file for each."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, Field, PositiveInt, model_validator

from autopilot.core.base import Stored, show_duration
from autopilot.core.problems import BadInput, Problem
from autopilot.core.text import counted
from autopilot.runs.run_spec import RunOptions, as_argument
from autopilot.scheduler.cron import first_time, times_after
from autopilot.scheduler.time_parsing import find_zone, parse_deadline
from autopilot.storage.state_paths import RepoStateDir, user_folder
from autopilot.storage.stored_json import DamagedFile, read_in_place, write_stored

Kind = Literal["plan", "playbook", "todos", "issues"]

ISSUES = "issues:"  # before a label, as a target
EVERY_MINUTE = "* * * * *"
FORGE_IS_DOWN = 75  # the exit status of a look at the issues that the next one will make up for

_LATE = 60  # seconds
_MOST_MISSES = 10_000  # counting stops here


class LastRun(Stored):
    due: AwareDatetime  # the earliest of the due times that it covers
    started: AwareDatetime
    missed: int = 0  # due times that went by with no run on time
    outcome: str = "running"

    @property
    def lateness(self) -> str:
        """To follow a phrase; empty if it was on time."""
        if not self.missed:
            return ""
        late = show_duration(self.started.timestamp() - self.due.timestamp())
        return f", {late} late ({counted(self.missed, 'due time')} missed)"


class Schedule(Stored):
    # So that a daemon from before an upgrade skips it: 2 if it has options, 3 if it is for issues.
    version: Literal[1, 2, 3] = 1
    id: str = Field(pattern=r"^\w+$")
    checkout: Path
    kind: Kind
    target: str  # relative to the checkout, if it is inside; or issues:LABEL
    branch: str | None = None  # checked out when it was added; its runs begin there
    variables: dict[str, str] = Field(default_factory=dict)  # a playbook's
    max: PositiveInt | None = None  # todos at each due time; for one that watches, plans at a time
    cron: str | None = None  # without it, the schedule is a one-off
    tz: str | None = None  # default: this machine's
    no_merge: bool = False
    stack: bool = False
    until: str | None = None  # counts from each due time
    next_run: AwareDatetime | None  # None once a one-off schedule has run
    last_run: LastRun | None = None
    misses: int = 0  # in all

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "issues":
            self.version = 3
        elif self.flags:
            self.version = 2
        try:
            zone = find_zone(self.tz)
            if self.cron is not None:
                first_time(self.cron, datetime.now(UTC), zone)
        except BadInput as error:
            raise ValueError(error.problems[0].message) from None
        return self

    @property
    def home(self) -> RepoStateDir:
        return RepoStateDir(self.checkout)

    @property
    def plans_todos(self) -> bool:
        """Whether it makes plans, rather than run one."""
        return self.kind in ("todos", "issues")

    @property
    def watches(self) -> bool:
        """Whether it looks for issues every minute. That is not logged, and no look is missed."""
        return self.kind == "issues" and self.cron == EVERY_MINUTE

    @property
    def flags(self) -> list[str]:
        """Those that it gives to the runs that it starts."""
        switches = RunOptions(no_merge=self.no_merge, stack=self.stack).switches
        return switches + ([f"--until={self.until}"] if self.until else [])

    def command(self, due: datetime | None, now: datetime) -> list[str]:
        """autopilot's arguments. With no due time, todos and issues only get their answers."""
        path, flags = as_argument(self.target), self.flags
        flags += [f"--scheduled-on={self.branch}"] if self.branch else []
        if self.watches:  # with no `--due`: each command line has a log, and only so many are kept
            flags += ["--watch", *(["--tz", self.tz] if self.tz else [])]
        elif self.until or (due and self.plans_todos):
            flags += ["--due", (self._due_times(due, now)[-1] if due else now).isoformat()]
            flags += ["--tz", self.tz] if self.tz and self.until else []
        flags += ["--issues"] if self.kind == "issues" else []
        if self.plans_todos:
            most = self.max if due else 0  # `--due` may be there only for `--until`
            flags += [] if most is None else ["--max", str(most)]
            return ["schedule", "todos", path, *flags]
        pairs = [word for k, v in self.variables.items() for word in ("--var", f"{k}={v}")]
        verb = ["playbook", "run"] if self.kind == "playbook" else ["run"]
        return [*verb, path, *pairs, *flags, "--unattended"]

    def started(self, due: datetime, now: datetime) -> Self:
        """One run covers `due` and every due time since."""
        times = self._due_times(due, now)
        on_time = now.timestamp() - times[-1].timestamp() <= _LATE
        run = LastRun(due=due, started=now, missed=0 if self.watches else len(times) - on_time)
        if self.watches and self.last_run:  # it stands until this look has found otherwise
            run.outcome = self.last_run.outcome
        next_run = next(self._times_after(now), None)
        if self.watches and self.until and next_run:  # a new deadline each minute would be none
            with suppress(BadInput):  # the launch refuses it, and says why
                if next_run.timestamp() >= parse_deadline(self.until, self.tz, due.isoformat()):
                    next_run = None
        changes = {"next_run": next_run, "last_run": run, "misses": self.misses + run.missed}
        return self.model_copy(update=changes)

    def ended(self, outcome: str) -> Self:
        run = self.last_run and self.last_run.model_copy(update={"outcome": outcome})
        return self.model_copy(update={"last_run": run})

    def due_again(self, due: datetime, outcome: str) -> Self:
        """Undoes `started` for a run that never began, so that its time is due again."""
        run = self.last_run
        if run is None or run.due.timestamp() != due.timestamp():
            return self
        undone = run.model_copy(update={"missed": 0, "outcome": outcome})
        changes = {"next_run": due, "last_run": undone, "misses": self.misses - run.missed}
        return self.model_copy(update=changes)

    def _due_times(self, first: datetime, now: datetime) -> list[datetime]:
        later = takewhile(lambda time: time <= now, self._times_after(first))
        return [first, *islice(later, _MOST_MISSES - 1)]

    def _times_after(self, moment: datetime) -> Iterator[datetime]:
        return times_after(self.cron, moment, find_zone(self.tz)) if self.cron else iter(())


def schedules_folder() -> Path:
    return user_folder() / "schedules"


def schedule_file(id: str) -> Path:
    return schedules_folder() / f"{id}.json"


def save_schedule(schedule: Schedule) -> None:
    write_stored(schedule_file(schedule.id), schedule)


def read_schedules() -> tuple[list[Schedule], list[Problem]]:
    """Those that can be read, soonest first, and what is wrong with the others."""
    schedules, problems = [], []
    for file in sorted(schedules_folder().glob("*.json")):
        try:  # in place, since people edit them, and an editor may be halfway through saving
            if schedule := read_in_place(file, Schedule):
                schedules.append(schedule.model_copy(update={"id": file.stem}))  # it may be a copy
        except (DamagedFile, OSError) as error:
            cause = error.cause if isinstance(error, DamagedFile) else error.strerror
            fix = f"Fix it, or run `autopilot schedule remove {file.stem}`"
            message = f"this schedule is skipped ({cause}). {fix}"
            problems.append(Problem(message, str(file), level="warning"))
    schedules.sort(key=lambda each: each.next_run.timestamp() if each.next_run else float("inf"))
    return schedules, problems
