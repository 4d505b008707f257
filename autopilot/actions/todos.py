"""Plans the todos of a folder or the issues with a label, and hands each plan to the scheduler."""

import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from autopilot.actions.issue_source import issue_source
from autopilot.actions.planning import Questions, Written
from autopilot.actions.todo_source import FolderSource, OfferedTodo, TodoSource
from autopilot.config.paths import inside
from autopilot.config.secrets import notify_urls
from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput
from autopilot.core.retry import Tries
from autopilot.core.settings import Settings
from autopilot.core.stops import Halt, Stop
from autopilot.engine.project import Project, open_project
from autopilot.git.repository import Repository
from autopilot.jobs.cost_ledger import CostLedger
from autopilot.jobs.journal import Journal
from autopilot.jobs.retry import with_retries
from autopilot.plans.loading import read_plan_of
from autopilot.plans.todo import is_ours_to_file
from autopilot.runs.control import take_control
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, item_id
from autopilot.runs.notifications import Notifier
from autopilot.runs.origin import scheduled_origin
from autopilot.runs.reverts import is_as_reopened
from autopilot.runs.run_spec import RUN_FILE, RunOptions, RunSpec
from autopilot.scheduler.sleep_inhibitor import keeping_awake
from autopilot.scheduler.todos import TodoRecord
from autopilot.storage.state_paths import RepoStateDir, modified
from autopilot.storage.stored_json import read_folder, write_stored

Say = Callable[[str], None]

_FAILED = "It could not be planned: "


@dataclass(frozen=True)
class Turn:
    """What a schedule asks of one launch."""

    options: RunOptions  # for each plan's run
    due: str | None = None  # without one, it only resumes what was begun or answered
    most: int | None = None
    watching: bool = False  # the next turn is a minute away


async def plan_folder(folder: RunRef, turn: Turn, say: Say, scheduled_on: str | None) -> bool:
    """Returns whether a question is open."""
    if not folder.path.is_dir():
        raise BadInput(f"{folder.name} is not a folder. Put it back, or remove its schedule")
    project = await _open(folder, say, scheduled_on)
    return await _process(folder, FolderSource(folder, say), turn, project, say)


async def plan_issues(label: RunRef, turn: Turn, say: Say, scheduled_on: str | None) -> bool:
    """Returns whether a question is open. It waits out an outage; while watching, raises Halt."""
    project = await _open(label, say, scheduled_on)

    def before_retry(stop: Stop, _: Tries) -> None:
        if turn.watching and stop.kind == "wait":
            raise Halt.of(stop)
        say(f"Waiting: {stop.reason}")

    try:
        async with issue_source(project, label, say) as source:
            work = partial(_process, label, source, turn, project, say)
            return await with_retries(work, project.settings.limits.retry_policy, before_retry)
    except Halt as halt:
        if halt.stop.kind == "wait":
            raise
        raise BadInput(str(halt)) from None


async def _open(target: RunRef, say: Say, scheduled_on: str | None) -> Project:
    """An error here is not blamed on any one todo."""
    origin = await scheduled_origin(Repository(target.home.checkout), scheduled_on)
    project = await open_project(target.home.checkout, earlier=origin)
    for warning in project.warnings:
        say(str(warning))
    return project


async def _process(
    target: RunRef, source: TodoSource, turn: Turn, project: Project, say: Say
) -> bool:
    async with notifying(target.home, project.settings) as notifier:
        with take_control(target):
            inbox = Inbox(target.home, notifier.tell_about)
            return await TodoProcessor(target, source, turn, project, inbox, say).run()


@asynccontextmanager
async def notifying(
    home: RepoStateDir, settings: Settings | None = None
) -> AsyncIterator[Notifier]:
    """For items that belong to no run."""
    settings = settings or read_settings(home.checkout)[0]
    urls = notify_urls(settings, os.environ)
    notifier = Notifier(urls, home.folder, Journal(home.folder), settings.forge)
    try:
        yield notifier
    finally:
        await notifier.close()


class TodoProcessor:
    """Each stage is saved before its effect, and each effect may be repeated."""

    def __init__(
        self,
        target: RunRef,
        source: TodoSource,
        turn: Turn,
        project: Project,
        inbox: Inbox,
        say: Say,
    ) -> None:
        self._target, self._home, self._source = target, target.home, source
        self._turn, self._options, self._origin = turn, turn.options, project.origin
        self._ledger = CostLedger(target.home, target.folder.name)
        self._ledger.daily_budget_usd = project.settings.limits.daily_budget_usd
        self._records, self._inbox, self._say = target.folder / "todos", inbox, say
        self._offered: list[OfferedTodo] = []  # read again after each planner, which takes long

    async def run(self) -> bool:
        self._offered = await self._source.offered()
        for entry in self._entries():
            await self._advance(entry)
        if self._turn.due:
            await self._plan_new(self._turn.due)
        return any(entry.stage == "asked" for entry in self._entries())

    async def _plan_new(self, due: str) -> None:
        for todo in self._offered:
            if self._options.is_overdue(time.time()):
                self._say("--until has come, so the other todos wait for the next due time")
                return
            entries = self._entries()
            if known := next((entry for entry in entries if entry.key == todo.key), None):
                if self._has_room(entries):
                    self._renew_deadline(known, due)
                continue
            if self._is_at_daily_budget(entries):
                continue
            entry = TodoRecord(**asdict(todo), due=due, no_merge=self._options.no_merge)
            if not await self._is_postponed(entry) and self._has_room(entries):
                entry.earlier_plans = [plan.name for plan in self._source.plans(entry)]
                self._save(entry)
                await self._advance(entry)

    def _is_at_daily_budget(self, entries: list[TodoRecord]) -> bool:
        """One todo asks a person. The others are left for a turn at which there is room."""
        asked = (each.question for each in entries if each.stage == "asked")
        return any(map(self._ledger.is_daily_stop, asked)) and self._ledger.refusal is not None

    async def _is_postponed(self, entry: TodoRecord) -> bool:
        ours = {each.plan for each in self._entries()}
        for plan in self._source.plans(entry):
            if _is_open(plan, ours=plan.name in ours):
                await self._source.postponed(entry, plan, edited=plan.name in ours)
                return True
        return False

    def _has_room(self, entries: list[TodoRecord]) -> bool:
        """So many a minute would be no limit, so while watching, the plans that are going count."""

        def counts(entry: TodoRecord) -> bool:
            spec = self._turn.watching and entry.plan and RunRef(self._home, entry.plan).spec()
            return entry.due == self._turn.due or bool(spec and spec.restartable)

        return self._turn.most is None or sum(map(counts, entries)) < self._turn.most

    async def _advance(self, entry: TodoRecord) -> None:
        if entry.stage == "asked" and self._new_plans(entry):  # somebody else has planned it
            self._forget(entry)
            return
        if entry.stage == "asked":
            self._take_answer(entry)
        if entry.stage == "planning":
            self._find_written(entry)
        if entry.stage in ("planning", "asked") and not self._still_wanted(entry):
            self._forget(entry)
            return
        # An earlier plan that was stuck may have been retried while a question was open.
        if entry.stage == "planning" and not await self._is_postponed(entry):
            with keeping_awake():
                await self._plan(entry)
        if entry.stage == "asked":
            self._ask(entry)
        if entry.stage == "written":
            self._hand_over(entry)
        if entry.untold:
            await self._source.nothing_to_do(entry, entry.untold)
            entry.untold = ""
            self._save(entry)

    def _take_answer(self, entry: TodoRecord) -> None:
        id = _question_id(entry)
        if (item := self._inbox.get(id)) and (reply := item.reply):
            note = reply.note.strip() or ("Decide for yourself." if item.from_agent else "")
            entry.answers.append(f"Asked: {entry.question}\nAnswer: {note}" if note else "")
            entry.stage = "planning" if reply.approved else "rejected"
            self._save(entry)
            self._inbox.close(id)

    def _find_written(self, entry: TodoRecord) -> None:
        """A kill may have come between writing the plan and noting it."""
        for plan in self._new_plans(entry):
            entry.stage, entry.plan = "written", plan.name
            self._save(entry)

    def _new_plans(self, entry: TodoRecord) -> list[RunRef]:
        return [plan for plan in self._source.plans(entry) if plan.name not in entry.earlier_plans]

    def _still_wanted(self, entry: TodoRecord) -> bool:
        """A todo that was edited meanwhile, perhaps in answer, is planned with its new content."""
        key = next((each.key for each in self._offered if each.todo == entry.todo), None)
        if key == entry.key:
            return True
        known = any(other.key == key for other in self._entries())
        if key is None or known or (entry.stage == "asked" and not entry.answers):
            return False
        self._inbox.close(_question_id(entry))
        old_key, entry.key, entry.stage = entry.key, key, "planning"  # its answers still count
        self._save(entry)
        self._file(old_key).unlink(missing_ok=True)
        return True

    def _forget(self, entry: TodoRecord) -> None:
        self._inbox.close(_question_id(entry))
        self._file(entry.key).unlink(missing_ok=True)

    async def _plan(self, entry: TodoRecord) -> None:
        note = "\n\n".join(filter(None, entry.answers))
        try:
            result = await self._source.plan(entry, note, self._origin)
        except (BadInput, Halt) as error:
            if isinstance(error, Halt) and error.stop.kind == "wait":
                raise
            result = Questions([f"{_FAILED}{error}"])
        if result is None:
            self._forget(entry)
        elif isinstance(result, Written):
            entry.stage, entry.plan = "written", result.run.name
        elif isinstance(result, Questions):
            entry.stage, entry.question = "asked", "\n".join(result.questions)
        else:
            entry.stage, entry.untold = "nothing to do", result.summary or "No reason was given."
        if result:
            self._save(entry)
        with suppress(Halt):  # what has been planned is handed over even so
            self._offered = await self._source.offered()

    def _ask(self, entry: TodoRecord) -> None:
        id = _question_id(entry)
        how = f'To have it planned again: autopilot approve {id} --note "your answer"'
        item = self._target.question(id, "notice", entry.question, target=entry.todo)
        if entry.issue:  # it is shown there, with how to answer in a comment
            item.issue, item.from_agent = entry.issue, not entry.question.startswith(_FAILED)
        else:
            item.question += f"\n{how}"
        self._inbox.ask(item)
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


def _question_id(entry: TodoRecord) -> str:
    return item_id("todo", entry.todo, entry.key, len(entry.answers))


def _is_open(plan: RunRef, *, ours: bool) -> bool:
    """Whether a second plan would duplicate this one. An edit replaces ours once it is stuck."""
    try:
        status, spec = plan.latest_state().status, plan.spec()
    except BadInput:  # `status` names the damage, which must not stop the other todos
        return True
    if spec and spec.restartable:  # whatever its status, it may yet close its issue
        return True
    if status != "done" and is_as_reopened(plan):  # only `retry` or an edit asks for it again
        return True
    stuck = status == "blocked" or (spec is not None and spec.ending == "cancelled")
    return _left_its_file(plan) if status == "done" else not (ours and stuck)


def _left_its_file(run: RunRef) -> bool:
    """Another tool's file stays once it is done, and that tool's edits to it are no new todo."""
    plan, checkout = read_plan_of(run).plan, run.home.checkout
    path = (
        inside(checkout, plan.source_todo) if plan and plan.source_todo and not plan.issue else None
    )
    return path is not None and not is_ours_to_file(path, checkout)
