"""schedule add, list and remove."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cyclopts import App

from autopilot.actions import schedules
from autopilot.cli.resolve import VarOption, here, read_variables
from autopilot.cli.terminal import ExitStatus, say, say_json, say_stderr
from autopilot.core.text import counted
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions
from autopilot.scheduler.locks import is_scheduler_running
from autopilot.scheduler.schedules import FORGE_IS_DOWN, ISSUES, Schedule, read_schedules
from autopilot.scheduler.time_parsing import parse_deadline

app = App(name="schedule", help="Run a plan, a playbook or a folder of todos at set times.")


@app.command
def add(
    target: str,
    /,
    *,
    at: str | None = None,
    cron: str | None = None,
    tz: str | None = None,
    max: int | None = None,
    var: VarOption = None,
    no_merge: bool = False,
    stack: bool = False,
    until: str | None = None,
) -> None:
    """Schedule a plan, a playbook, a folder of todos or labelled issues.

    Example: `autopilot schedule add todos/backlog --cron "0 2 * * 1-5" --max 3`

    Args:
        target: A plan, a playbook's file, a folder of todos, or issues:LABEL. With neither --at
            nor --cron, issues are looked for every minute.
        at: Once: 2am, "tomorrow 01:30", "in 2h", or an ISO time.
        cron: Repeatedly: five cron fields, or an alias like @daily.
        tz: The time zone, like Europe/Berlin. Default: this machine's.
        max: The most todos to plan at each due time; every minute, the most plans at a time.
        var: A playbook's variable, as NAME=VALUE.
        no_merge: Its runs stop each PR when it is ready, for you to merge.
        stack: Its runs start a PR before its dependencies have merged.
        until: Its runs stop their agents at this time after each start, like 7am.
    """
    variables = read_variables(var)
    name = target
    with suppress(OSError):  # a name too long to be a path
        if target and not target.startswith(ISSUES) and Path(target).exists():
            name = str(Path(target).absolute())
    added = schedules.add_schedule(
        here(name),
        name,
        at=at,
        cron=cron,
        tz=tz,
        max=max,
        variables=variables,
        no_merge=no_merge,
        stack=stack,
        until=until,
    )
    say(added.summary, *added.notes)
    say_stderr(*added.warnings)


@app.command(name="list")
def list_(*, all: bool = False, json: bool = False) -> None:
    """List your schedules, in every repository.

    Example: `autopilot schedule list`

    Args:
        all: Also one-time schedules that have already run.
        json: Print them as JSON.
    """
    found, problems = read_schedules()
    shown = [each for each in found if all or each.next_run]
    say_stderr(*problems)
    if any(each.next_run for each in found) and not is_scheduler_running():
        say_stderr(schedules.SCHEDULER_NOT_RUNNING)
    if json:
        say_json([_document(each) for each in shown])
        return
    say(*(line for each in shown for line in _lines(each)))
    if not shown:
        say("Nothing is scheduled.")
    if over := len(found) - len(shown):
        say(f"{counted(over, 'one-time schedule')} already ran; --all shows the outcome.")


@app.command
def remove(id: str, /) -> None:
    """Remove a schedule. A run that it has started continues.

    Example: `autopilot schedule remove 3f2a9c1e`

    Args:
        id: As `autopilot schedule list` shows it.
    """
    schedules.remove_schedule(id)
    say(f"Removed {id}.")


@app.command(show=False)
def todos(
    folder: str,
    /,
    *,
    due: str | None = None,
    max: int | None = None,
    no_merge: bool = False,
    stack: bool = False,
    until: str | None = None,
    tz: str | None = None,
    scheduled_on: str | None = None,
    issues: bool = False,
    watch: bool = False,
) -> int:
    """What the daemon starts for a folder of todos, or for issues:LABEL."""
    import asyncio

    from autopilot.actions.todos import Turn, plan_folder, plan_issues
    from autopilot.core.stops import Halt
    from autopilot.runs.control import AlreadyRunning

    target = RunRef(here(), folder if issues else str(Path(folder)))
    options = RunOptions(no_merge=no_merge, stack=stack)
    due = datetime.now(UTC).isoformat() if watch else due
    options.until = parse_deadline(until, tz, due) if until else None
    turn, plan = Turn(options, due, max, watch), plan_issues if issues else plan_folder
    try:
        needs_person = asyncio.run(plan(target, turn, say, scheduled_on))
    except Halt as outage:
        say(f"{outage}. The next look is in a minute")
        return FORGE_IS_DOWN
    except AlreadyRunning:
        say_stderr(f"{folder} is already being planned")
        return ExitStatus.ALREADY_RUNNING
    return ExitStatus.NEEDS_PERSON if needs_person else ExitStatus.OK


@app.command(show=False)
def tell(id: str, /) -> None:
    """What the daemon starts to send the notification for an inbox item."""
    import asyncio

    from autopilot.actions.todos import notifying
    from autopilot.runs.inbox import Inbox

    async def send() -> None:
        async with notifying(here()) as notifier:
            if item := Inbox(here()).get(id):
                notifier.tell_about(item)

    asyncio.run(send())


def _document(schedule: Schedule) -> dict[str, object]:
    next_run = schedule.next_run and schedule.next_run.isoformat()  # pydantic writes +00:00 as Z
    return schedule.model_dump(mode="json") | {"next_run": next_run}


def _lines(schedule: Schedule) -> list[str]:
    given = [f"{name}={value}" for name, value in schedule.variables.items()]
    given += schedule.flags
    given += [f"(at most {schedule.max})"] if schedule.max else []
    heading = " ".join([f"{schedule.id}  {schedule.target}", *given, f"in {schedule.checkout}"])
    return [heading, *(f"  {line}" for line in schedules.time_lines(schedule))]
