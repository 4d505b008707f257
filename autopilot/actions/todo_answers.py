"""Has the answer about a scheduled todo or issue acted on, where no daemon is there to do it."""

import asyncio
from datetime import UTC, datetime

import psutil

from autopilot.actions.resuming import is_cancelled
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import InboxItem
from autopilot.runs.run_spec import as_argument
from autopilot.scheduler.launch import start_detached
from autopilot.scheduler.schedules import Schedule, read_schedules
from autopilot.scheduler.todos import TodoRecord
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_folder

_POLL = 0.25


def schedule_that_asked(home: RepoStateDir, item: InboxItem) -> Schedule | None:
    planning = (each for each in read_schedules()[0] if each.home == home and each.plans_todos)
    return next((each for each in planning if home.run(each.target).name == item.run), None)


async def plan_and_run_answered(schedule: Schedule) -> None:
    """What the daemon would start for this answer, and nothing else that may be due.

    If this is cut short, the planner works on, and its plan is left as one to resume.
    """
    home, todos = schedule.home, RunRef(schedule.home, schedule.target)
    while todos.running:  # it may have read the inbox already
        await asyncio.sleep(_POLL)
    earlier = _plans(todos)
    pid = start_detached(home, schedule.command(None, datetime.now(UTC)))
    while psutil.pid_exists(pid):
        await asyncio.sleep(_POLL)
    for plan in _plans(todos) - earlier:
        if not is_cancelled(RunRef(home, plan)):
            start_detached(home, ["run", as_argument(plan), "--unattended"])


def _plans(todos: RunRef) -> set[str]:
    records = read_folder(todos.folder / "todos", TodoRecord).values()
    return {each.plan for each in records if each.stage == "handed over"}
