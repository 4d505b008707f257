"""The issues with one label, as a schedule's todos. `plans/issues/trust.py` says what counts."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pydantic import Field

from autopilot.actions.comments.text import quotation
from autopilot.actions.issues import read_issue, request_for, tracker_of
from autopilot.actions.planning import accept_unseen, propose
from autopilot.actions.todo_source import OfferedTodo, Planned
from autopilot.core.base import Stored
from autopilot.core.problems import BadInput, Problem
from autopilot.core.stops import Halt
from autopilot.core.text import counted
from autopilot.engine.project import Project, open_project
from autopilot.forges.tracker import Issue, Tracker
from autopilot.plans.loading import read_plan_of
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.runs.inbox import item_id
from autopilot.runs.run_spec import Origin
from autopilot.scheduler.schedules import ISSUES
from autopilot.scheduler.todos import TodoRecord
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored, write_stored

_MAX_LABEL = 255  # characters

_EDITED = """\
This issue was edited after it was planned. The plan `{plan}` goes on with the earlier text, and \
the new text is planned once that plan has ended.

To change the plan that is under way, write `/autopilot amend WHAT SHOULD CHANGE`."""
_NOTHING_TO_DO = """\
The planner found nothing to do here:

{reason}

To have it planned again, edit the issue's text. Otherwise, close it."""


class _Seen(Stored):
    """An issue at the last look. Judging it costs quota, so that is done only after a change."""

    version: int = 1
    listed_as: str = ""  # a digest of all that the list of issues shows of it
    key: str | None = None  # None if it may not be used
    told: list[str] = Field(default_factory=list)  # the keys of our comments on it


class IssueSource:
    def __init__(
        self, project: Project, tracker: Tracker, target: RunRef, say: Callable[[str], None]
    ) -> None:
        self._project, self._tracker, self._say = project, tracker, say
        self._label, self._folder = target.name.removeprefix(ISSUES), target.folder / "issues"

    async def offered(self) -> list[OfferedTodo]:
        return [
            OfferedTodo(f"#{issue.number}", key, issue.number)
            for issue in await self._tracker.labelled(self._label)
            if (key := await self._key_of(issue))
        ]

    def plans(self, entry: TodoRecord) -> list[RunRef]:
        plans = ((run, read_plan_of(run).plan) for run in plan_runs(self._project.repo.home))
        return [run for run, plan in plans if plan and plan.issue == entry.issue]

    async def plan(self, entry: TodoRecord, note: str, origin: Origin) -> Planned | None:
        assert entry.issue
        try:
            issue = await read_issue(self._tracker, entry.issue, label=self._label)
        except BadInput:  # the next look says why, if the issue is still there to say it on
            return None
        if issue.opening_digest != entry.key:
            return None
        request, checkout = (
            request_for(self._project, issue, note=note),
            self._project.repo.checkout,
        )
        result = await propose(checkout, request, unattended=True, origin=origin)
        return None if await self._is_withdrawn(entry) else await accept_unseen(result)

    async def postponed(self, entry: TodoRecord, plan: RunRef, *, edited: bool) -> None:
        assert entry.issue
        if edited:  # else the plan's own comment there says all
            text = _EDITED.format(plan=plan.path.name)
            await self._tell(entry.issue, f"edited:{item_id(plan.name)}", text)

    async def nothing_to_do(self, entry: TodoRecord, reason: str) -> None:
        assert entry.issue
        text = _NOTHING_TO_DO.format(reason=quotation(self._project.secrets.mask(reason)))
        await self._tell(entry.issue, f"nothing-to-do:{entry.key}", text)

    async def _key_of(self, issue: Issue) -> str | None:
        """That of its trusted title and body: a comment, such as an answer, is no edit."""
        number = issue.number
        if (seen := self._read(number)).listed_as == item_id(issue):
            return seen.key
        try:
            trusted = await read_issue(self._tracker, number, label=self._label)
            key, remarks = trusted.opening_digest, [f"{each}." for each in trusted.warnings]
        except BadInput as refusal:
            if not await self._is_labelled(number):
                return None
            key, remarks = None, [f"This is not planned: {refusal.problems[0].message}."]
        for remark in remarks:
            await self._tell(number, f"unused:{item_id(remark)}", remark[0].upper() + remark[1:])
        changes = {"listed_as": item_id(issue), "key": key}
        self._save(number, self._read(number).model_copy(update=changes))
        return key

    async def _is_withdrawn(self, entry: TodoRecord) -> bool:
        """Whether, while the planner worked, it was closed, unlabelled or planned by another."""
        assert entry.issue
        if any(plan.name not in entry.earlier_plans for plan in self.plans(entry)):
            return True
        try:
            return not await self._is_labelled(entry.issue)
        except Halt:  # an outage is no reason to pay the planner again
            return False

    async def _is_labelled(self, number: int) -> bool:
        issue = await self._tracker.issue(number)
        labels = issue.labels if issue and issue.state == "open" else ()
        return self._label.casefold() in map(str.casefold, labels)

    async def _tell(self, number: int, key: str, text: str) -> None:
        if key in (seen := self._read(number)).told:
            return
        self._say(f"#{number}: {text}")
        try:
            await self._tracker.comment(number, key, text)
        except Halt as halt:
            if halt.stop.kind == "wait":
                raise
            self._say(f"#{number} could not be told: {halt}")  # locked, say. The others go on
        seen.told.append(key)
        self._save(number, seen)

    def _read(self, number: int) -> _Seen:
        return read_stored(self._folder / f"{number}.json", _Seen) or _Seen()

    def _save(self, number: int, seen: _Seen) -> None:
        write_stored(self._folder / f"{number}.json", seen)


@asynccontextmanager
async def issue_source(
    project: Project, target: RunRef, say: Callable[[str], None]
) -> AsyncIterator[IssueSource]:
    async with tracker_of(project) as tracker:
        yield IssueSource(project, tracker, target, say)


def check_label(home: RepoStateDir, label: str) -> tuple[list[str], list[Problem]]:
    """For a new schedule. Raises BadInput for what would stop it. Returns notes and warnings."""
    if not 0 < len(label) <= _MAX_LABEL or not label.isprintable():
        raise BadInput(f"name a label after the colon, like {ISSUES}autopilot")

    async def count() -> int:
        async with tracker_of(await open_project(home.checkout, runs_agents=False)) as tracker:
            return len(await tracker.labelled(label))

    try:
        found = counted(asyncio.run(count()), "open issue")
    except Halt as halt:
        if halt.stop.kind != "wait":
            raise BadInput(str(halt)) from None
        return [], [Problem(f"the issues cannot be read just now: {halt}", level="warning")]
    return [f"For now: {found} with that label. It counts only if a writer gave it."], []
