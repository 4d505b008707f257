"""Adding, listing and removing schedules. Light to import; checking a target loads the rest."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from autopilot.actions.lookup import find_run
from autopilot.core.base import show_duration
from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.core.text import counted
from autopilot.git.command import run_git_blocking
from autopilot.playbooks.reader import playbook_files
from autopilot.runs.identity import RunRef
from autopilot.scheduler.cron import first_time, in_words
from autopilot.scheduler.locks import is_scheduler_running, scheduler_lock
from autopilot.scheduler.schedules import (
    EVERY_MINUTE,
    ISSUES,
    Kind,
    Schedule,
    read_schedules,
    save_schedule,
    schedule_file,
    schedules_folder,
)
from autopilot.scheduler.service import launchd_warnings
from autopilot.scheduler.time_parsing import find_zone, parse_when, seconds_in, show_time
from autopilot.storage.state_paths import RepoStateDir

SCHEDULER_NOT_RUNNING = Problem(
    "the scheduler is not running, so no schedule will start. Run `autopilot daemon`, "
    "set it up with `autopilot service install`, or have cron call `autopilot tick`",
    level="warning",
)
_GRACE = timedelta(minutes=2)  # cron may call `tick` only once a minute
_DETACHED = Problem(
    "HEAD is detached, so its runs take their base and settings from whatever is checked out then",
    level="warning",
)


@dataclass(frozen=True)
class Added:
    schedule: Schedule
    summary: str  # what was understood
    notes: list[str]
    warnings: list[Problem]


def add_schedule(
    home: RepoStateDir,
    target: str,
    *,
    at: str | None = None,
    cron: str | None = None,
    tz: str | None = None,
    max: int | None = None,
    variables: Mapping[str, str] | None = None,
    no_merge: bool = False,
    stack: bool = False,
    until: str | None = None,
) -> Added:
    """`target` is a plan, a playbook, a folder of todos or issues:LABEL.

    Raises BadInput with every error.
    """
    now, given, problems = datetime.now(UTC), dict(variables or {}), list[Problem]()
    watches = target.startswith(ISSUES) and at is None and cron in (None, EVERY_MINUTE)
    with collecting(problems):
        first = now.astimezone(find_zone(tz)) if watches else _first_run(at, cron, tz, now)
        deadline = None if until is None else _first_deadline(until, tz, first, cron, now)
    with collecting(problems):
        kind, run = _find(home, target)
        notes, warnings = _check(kind, run, max, given, stack)
    if problems:
        raise BadInput(*problems)
    branch = run_git_blocking(home.checkout, "branch", "--show-current").out
    schedule = Schedule(
        id=secrets.token_hex(4),
        checkout=home.checkout,
        kind=kind,
        target=run.name,
        branch=branch or None,
        variables=given,
        max=max,
        cron=EVERY_MINUTE if watches else cron,
        tz=tz,
        no_merge=no_merge,
        stack=stack,
        until=deadline.isoformat(timespec="seconds")
        if deadline and (watches or not cron)
        else until,
        next_run=first,
    )
    home.create()
    save_schedule(schedule)
    start = f"{show_time(first)} (in {show_duration((first - now).total_seconds())})"
    when = f"runs {in_words(cron)}, first on {start}" if cron else f"runs once, on {start}"
    when = "is looked at every minute, from now on" if watches else when
    ending = "It stops looking, and its agents stop," if watches else "Its agents stop"
    notes += [f"{ending} on {show_time(deadline)}."] if deadline else []
    notes += (
        [f"It keeps at most {counted(max, 'plan')} going at a time."] if watches and max else []
    )
    notes += ["Each PR waits for you to merge it."] if no_merge else []
    notes += [f"Its runs begin from {branch}, whichever branch you switch to."] if branch else []
    warnings += [] if branch else [_DETACHED]
    warnings += launchd_warnings(home.checkout)
    warnings += [] if is_scheduler_running() else [SCHEDULER_NOT_RUNNING]
    return Added(schedule, f"Scheduled {schedule.id}: {run.name} {when}.", notes, warnings)


def list_schedules(home: RepoStateDir | None = None, *, spent: bool = False) -> list[Schedule]:
    """Soonest first, of one repository or of all. `spent` adds one-offs that have run."""
    schedules = [each for each in read_schedules()[0] if home in (None, each.home)]
    return [each for each in schedules if spent or each.next_run]


def time_lines(schedule: Schedule) -> list[str]:
    """When it runs next and how it last went, in its own zone."""
    zone, last, lines = find_zone(schedule.tz), schedule.last_run, []
    if due := schedule.next_run:
        rule = "every minute" if schedule.watches else schedule.cron or "once"
        label = "overdue since" if is_overdue(schedule) else "next"
        lines.append(f"{label}: {show_time(due.astimezone(zone))} ({rule})")
    if last:
        started = show_time(last.started.astimezone(zone))
        lines.append(f"last: {started}{last.lateness}: {last.outcome}")
    if schedule.misses > (last.missed if last else 0):
        lines.append(f"{counted(schedule.misses, 'due time')} missed in all")
    return lines


def is_overdue(schedule: Schedule) -> bool:
    return bool(schedule.next_run and schedule.next_run < datetime.now(UTC) - _GRACE)


def remove_schedule(id: str) -> None:
    """A run that it has started goes on."""
    with scheduler_lock():
        ids = sorted(file.stem for file in schedules_folder().glob("*.json"))
        if id not in ids:
            hint = "See `autopilot schedule list`" if ids else "There are none"
            raise BadInput(f"no schedule has the id {id!r}. {hint}")
        schedule_file(id).unlink()


def _first_run(at: str | None, cron: str | None, tz: str | None, now: datetime) -> datetime:
    if at is not None and cron is None:
        return parse_when(at, tz, now=now)
    if cron is not None and at is None:
        return first_time(cron, now, find_zone(tz))
    raise BadInput('give either --at, like --at 2am, or --cron, like --cron "0 2 * * *"')


def _first_deadline(
    until: str, tz: str | None, first: datetime, cron: str | None, now: datetime
) -> datetime:
    """It counts from the due time. For a one-off, "tomorrow 07:00" counts from today."""
    if not cron and not seconds_in(until) and (from_now := parse_when(until, tz, now=now)) > first:
        return from_now
    try:
        return parse_when(until, tz, now=first)
    except BadInput as error:
        cause = error.problems[0].message
        raise BadInput(f"--until counts from the start, {show_time(first)}: {cause}") from None


def _find(home: RepoStateDir, text: str) -> tuple[Kind, RunRef]:
    if not text.strip():
        raise BadInput("name a plan, a playbook, a folder of todos or issues:LABEL")
    if text.startswith(ISSUES):
        return "issues", RunRef(home, ISSUES + text.removeprefix(ISSUES).strip())
    target = RunRef.at(home, home.checkout / text)
    if target.path.is_dir() and not (target.visible_state_file or target.own_state_file.exists()):
        return "todos", target
    if target.path.suffix.lower() in (".yml", ".yaml"):
        return "playbook", target
    if not target.path.exists() and (file := playbook_files(home.checkout).get(text)):
        return "playbook", RunRef.at(home, file)
    return "plan", find_run(home, text)


def _check(
    kind: Kind, target: RunRef, most: int | None, variables: dict[str, str], stack: bool
) -> tuple[list[str], list[Problem]]:
    """Raises BadInput for what would stop the run. Returns notes and warnings."""
    from autopilot.config.settings import read_settings

    if variables and kind != "playbook":
        raise BadInput(f"--var is for playbooks, and {target.name} is not one. Leave it out")
    if stack and "playbook" in (kind, target.kind):
        raise BadInput("--stack is for plans. Leave it out")
    if most is not None and (kind not in ("todos", "issues") or most < 1):
        raise BadInput("--max is for a folder of todos or for issues, and is 1 or more")
    read_settings(target.home.checkout)
    if kind == "todos":
        return _check_todos(target)
    if kind == "issues":
        from autopilot.actions.issue_source import check_label

        return check_label(target.home, target.name.removeprefix(ISSUES))
    if kind == "playbook":
        from autopilot.actions.playbooks import check_playbook

        check_playbook(target.path, target.home.checkout, variables)
        return [], []
    from autopilot.plans.loading import read_plan_of

    if errors(problems := read_plan_of(target).problems):
        raise BadInput(*problems)
    done = target.latest_state().status == "done"
    return [], [Problem("this plan is already done", level="warning")] if done else []


def _check_todos(target: RunRef) -> tuple[list[str], list[Problem]]:
    from autopilot.scheduler.todos import opted_in

    folder = target.path
    if not folder.is_relative_to(target.home.checkout):
        raise BadInput(f"{folder} is outside the repository. Keep its todos in it")
    if any(folder.glob("*/plan.yaml")):
        raise BadInput(f"{folder.name} holds plans, not todos. Name one of them")
    todos, problems = opted_in(folder)
    count = f"{counted(len(todos), 'todo')} there with `autopilot: true` in the front matter."
    return [f"For now: {count}"], problems
