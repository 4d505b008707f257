"""Plans the todos of a folder, and hands each plan to the scheduler."""

import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from autopilot.actions.planning import Questions, Written, plan_todo, plans_of
from autopilot.config.secrets import notify_urls
from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput
from autopilot.core.settings import Settings
from autopilot.core.stops import Halt
from autopilot.engine.project import open_project
from autopilot.git.repository import Repository
from autopilot.jobs.journal import Journal
from autopilot.plans.todo import Todo
from autopilot.runs.control import take_control
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, item_id
from autopilot.runs.notifications import Notifier
from autopilot.runs.origin import scheduled_origin
from autopilot.runs.run_spec import RUN_FILE, Origin, RunOptions, RunSpec
from autopilot.scheduler.todos import TodoRecord, key_of, opted_in
from autopilot.storage.state_paths import RepoStateDir, modified
from autopilot.storage.stored_json import read_folder, write_stored


async def plan_folder(
    folder: RunRef,
    options: RunOptions,
    say: Callable[[str], None],
    due: str | None,
    most: int | None,
    scheduled_on: str | None = None,
) -> bool:
    """Resumes what was begun or answered; at a due time, also plans new todos.

    Each plan's run gets `options`. Returns whether a question is open.
    """
    if not folder.path.is_dir():
        raise BadInput(f"{folder.name} is not a folder. Put it back, or remove its schedule")
    # An error here is not blamed on any one todo.
    origin = await scheduled_origin(Repository(folder.home.checkout), scheduled_on)
    project = await open_project(folder.home.checkout, earlier=origin)
    for warning in project.warnings:
        say(str(warning))
    async with notifying(folder.home, project.settings) as notifier:
        with take_control(folder):
            inbox = Inbox(folder.home, notifier.tell_about)
            return await TodoProcessor(folder, options, project.origin, inbox, say).run(due, most)


@asynccontextmanager
async def notifying(
    home: RepoStateDir, settings: Settings | None = None
) -> AsyncIterator[Notifier]:
    """For items that belong to no run."""
    urls = notify_urls(settings or read_settings(home.checkout)[0], os.environ)
    notifier = Notifier(urls, home.folder, Journal(home.folder))
    try:
        yield notifier
    finally:
        await notifier.close()


class TodoProcessor:
    """Each stage is saved before its effect, and each effect may be repeated."""

    def __init__(
        self,
        folder: RunRef,
        options: RunOptions,
        origin: Origin,
        inbox: Inbox,
        say: Callable[[str], None],
    ) -> None:
        self._folder, self._home, self._options = folder, folder.home, options
        self._origin = origin
        self._records, self._inbox, self._say = folder.folder / "todos", inbox, say

    async def run(self, due: str | None, most: int | None) -> bool:
        for entry in self._entries():
            await self._advance(entry)
        if due:
            await self._plan_new(due, most)
        return any(entry.stage == "asked" for entry in self._entries())

    async def _plan_new(self, due: str, most: int | None) -> None:
        todos, problems = opted_in(self._folder.path)
        for problem in problems:
            self._say(str(problem))
        for todo in todos:
            entries = self._entries()
            if most is not None and sum(entry.due == due for entry in entries) >= most:
                return
            if self._options.is_overdue(time.time()):
                self._say("--until has come, so the other todos wait for the next due time")
                return
            if known := next((entry for entry in entries if entry.key == key_of(todo)), None):
                self._renew_deadline(known, due)
                continue
            name = self._name(todo)
            plans, ours = plans_of(self._home, name), {entry.plan for entry in entries}
            if open_plan := next((p for p in plans if _is_open(p, ours=p.name in ours)), None):
                self._say(f"{name} already has the plan {open_plan.name}")
                continue
            earlier = [plan.name for plan in plans]
            entry = TodoRecord(key=key_of(todo), todo=name, due=due, earlier_plans=earlier)
            entry.no_merge = self._options.no_merge
            self._save(entry)
            await self._advance(entry)

    async def _advance(self, entry: TodoRecord) -> None:
        if entry.stage == "asked":
            self._take_answer(entry)
        if entry.stage == "planning":
            self._find_written(entry)
        if entry.stage in ("planning", "asked") and not self._still_wanted(entry):
            self._file(entry.key).unlink(missing_ok=True)
            self._inbox.close(_question_id(entry))
            return
        if entry.stage == "planning":
            await self._plan(entry)
        if entry.stage == "asked":
            self._ask(entry)
        if entry.stage == "written":
            self._hand_over(entry)

    def _take_answer(self, entry: TodoRecord) -> None:
        id = _question_id(entry)
        if reply := self._inbox.reply_to(id):
            note = reply.note.strip()
            entry.answers.append(f"Asked: {entry.question}\nAnswer: {note}" if note else "")
            entry.stage = "planning" if reply.approved else "rejected"
            entry.earlier_plans = [plan.name for plan in plans_of(self._home, entry.todo)]
            self._save(entry)
            self._inbox.close(id)

    def _find_written(self, entry: TodoRecord) -> None:
        """A kill may have come between writing the plan and noting it."""
        for plan in plans_of(self._home, entry.todo):
            if plan.name not in entry.earlier_plans:
                entry.stage, entry.plan = "written", plan.name
                self._save(entry)

    def _still_wanted(self, entry: TodoRecord) -> bool:
        """A todo that was edited meanwhile, perhaps in answer, is planned with its new content."""
        todos = opted_in(self._folder.path)[0]
        key = next((key_of(todo) for todo in todos if self._name(todo) == entry.todo), None)
        if key == entry.key:
            return True
        known = any(other.key == key for other in self._entries())
        if key is None or known or entry.stage == "asked":
            return False
        old_key, entry.key = entry.key, key
        self._save(entry)
        self._file(old_key).unlink(missing_ok=True)
        return True

    async def _plan(self, entry: TodoRecord) -> None:
        note = "\n\n".join(filter(None, entry.answers))
        try:
            result = await plan_todo(
                self._home.checkout, Path(entry.todo), note=note, origin=self._origin
            )
        except (BadInput, Halt) as error:
            entry.stage, entry.question = "asked", f"It could not be planned: {error}"
        else:
            if isinstance(result, Written):
                entry.stage, entry.plan = "written", result.run.name
            elif isinstance(result, Questions):
                entry.stage, entry.question = "asked", "\n".join(result.questions)
            else:
                entry.stage = "nothing to do"
                self._say(f"{entry.todo}: nothing to do. {result.summary}")
        self._save(entry)

    def _ask(self, entry: TodoRecord) -> None:
        id = _question_id(entry)
        how = f'To have it planned again: autopilot approve {id} --note "your answer"'
        question = f"{entry.question}\n{how}"
        self._inbox.ask(self._folder.question(id, "notice", question, target=entry.todo))
        self._say(f"{entry.todo} waits for an answer. See: autopilot inbox {id}")

    def _hand_over(self, entry: TodoRecord) -> None:
        """Stores it as an unfinished run, which the daemon and `tick` then start."""
        run = RunRef(self._home, entry.plan)
        if run.spec() is None:
            options = self._options.combined(RunOptions(no_merge=entry.no_merge))
            run.save(RunSpec(target=entry.plan, options=options, **self._origin.model_dump()))
        entry.stage = "handed over"
        self._save(entry)
        self._say(f"{entry.todo}: planned as {entry.plan}")

    def _renew_deadline(self, entry: TodoRecord, due: str) -> None:
        """Has the scheduler restart a plan that --until stopped, but not one that a person did."""
        run, now = RunRef(self._home, entry.plan), time.time()
        spec = run.spec() if entry.plan and self._options.until and not run.running else None
        if spec is None or spec.over or not spec.options.is_overdue(now):
            return
        if spec.restartable or spec.options.is_overdue(modified(run.folder / RUN_FILE)):
            entry.due = due
            self._save(entry)
            spec.options = spec.unattended_options(self._options, now)
            run.end(spec, "unfinished")
            self._say(f"{entry.todo}: {entry.plan} continues")

    def _entries(self) -> list[TodoRecord]:
        return list(read_folder(self._records, TodoRecord).values())

    def _save(self, entry: TodoRecord) -> None:
        write_stored(self._file(entry.key), entry)

    def _file(self, key: str) -> Path:
        return self._records / f"{key}.json"

    def _name(self, todo: Todo) -> str:
        return str(todo.path.relative_to(self._home.checkout))


def _question_id(entry: TodoRecord) -> str:
    return item_id("todo", entry.todo, entry.key, len(entry.answers))


def _is_open(plan: RunRef, *, ours: bool) -> bool:
    """Whether a second plan would duplicate this one. An edit replaces ours once it is stuck."""
    try:
        status, spec = plan.latest_state().status, plan.spec()
    except BadInput:  # `status` names the damage, which must not stop the other todos
        return True
    stuck = status == "blocked" or (spec is not None and spec.ending == "cancelled")
    return status != "done" and not (ours and stuck)
