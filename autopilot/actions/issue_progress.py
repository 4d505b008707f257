"""Shows a plan on the issue that it came from, and closes the issue once the plan is delivered.

Nothing that the tracker does or fails to do holds up the plan's work.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from autopilot.actions.issues import read_issue, tracker_of
from autopilot.core.base import Stored
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.core.state import State
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.context import RunContext
from autopilot.engine.project import Project
from autopilot.engine.run_state import RunState
from autopilot.forges.tracker import Tracker
from autopilot.plans.issues.status import DELIVERED, EDITED_SINCE, heading, status_comment
from autopilot.plans.issues.trust import asks_the_same
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import item_id
from autopilot.runs.run_spec import Ending
from autopilot.storage.stored_json import read_stored, write_stored

_KEY = "plan"
_LONGEST_GAP = 5  # seconds between two looks at the run
_LAST_WORD, _LAST_WORD_OF_A_STOP = 60, 3  # how long the end of a run waits for the forge
_SHORT_WAIT = 5


class _Record(Stored):
    """issue.json, in the run's folder."""

    planned: str | None = None  # the issue's text, which a person may since have edited in the plan
    shown: str = ""  # the digest of the comment
    delivery: str = ""  # names the merged commits for which the issue is to be closed
    closings: int = 0  # how often the issue had been closed before those
    told: bool = False  # of a delivery, by a run whose record is lost
    finished: bool = False  # nothing is left to do about that delivery


class _Progress:
    def __init__(self, project: Project, tracker: Tracker, run: RunRef, number: int) -> None:
        self._mask, self._tracker, self._number = project.secrets.mask, tracker, number
        self._file = run.folder / "issue.json"
        self._record = read_stored(self._file, _Record) or _Record()

    def begin(self, planned: str) -> None:
        self._record = _Record()
        self._save(planned=planned)

    async def recall(self, plan: Plan) -> None:
        """The comment outlives the state folder, so it is read before it is written over."""
        if not self._file.exists():
            said = [c.text for c in await self._tracker.comments(self._number) if c.own_key == _KEY]
            self._save(told=any(text.startswith(heading(DELIVERED, plan)) for text in said))

    async def show(self, text: str) -> None:
        if item_id(text) != self._record.shown:
            self._save(shown="")  # the answer may be lost
            await self._tracker.comment(self._number, _KEY, self._mask(text))
            self._save(shown=item_id(text))

    async def deliver(self, plan: Plan, state: State) -> None:
        """Work that is done again, as after a revert, is another delivery."""
        delivery = item_id(sorted(record.landed or "" for record in state.prs.values()))
        if self._record.delivery != delivery:
            closings = await self._tracker.times_closed(self._number)
            self._save(delivery=delivery, closings=closings, finished=False)
        if self._record.finished:
            return
        text = status_comment(plan, state)
        # If it has been closed since, by a run that then died, a person has reopened it.
        closings = await self._tracker.times_closed(self._number)
        if closings == self._record.closings and not self._record.told:
            if await self._was_edited(plan):
                text += f"\n\n{EDITED_SINCE}"
            else:
                await self._tracker.set_state(self._number, "closed")
        await self.show(text)
        self._save(finished=True, told=False)

    async def _was_edited(self, plan: Plan) -> bool:
        planned = self._record.planned or plan.todo_text  # a kill may have come before `begin`
        if f"From issue #{self._number}," not in planned:  # the plan was written by hand
            return False
        try:
            now = await read_issue(self._tracker, self._number)
        except BadInput:  # it is closed, or nothing newer can be trusted
            return False
        return not asks_the_same(planned, self._mask(now.opening))

    def _save(self, **changes: object) -> None:
        self._record = self._record.model_copy(update=changes)
        write_stored(self._file, self._record)


async def show_new_plan(project: Project, run: RunRef, plan: Plan, todo: str) -> list[str]:
    """Returns what to tell the user."""
    assert plan.issue
    try:
        async with tracker_of(project) as tracker:
            progress = _Progress(project, tracker, run, plan.issue)
            progress.begin(todo)
            await progress.show(status_comment(plan, run.latest_state()))
    except (BadInput, Halt) as error:
        return [f"The plan is not shown on issue #{plan.issue} yet, and a run tries again: {error}"]
    return []


@dataclass
class RunEnd:
    """The run sets `ending`, and then stores `to_store`."""

    ending: Ending = "unfinished"
    close_is_due: bool = False

    @property
    def to_store(self) -> Ending:
        """The scheduler comes back to a parked run, which then has only its issue to close."""
        return "parked" if self.close_is_due else self.ending


@asynccontextmanager
async def showing_on_issue(ctx: RunContext, state: RunState) -> AsyncIterator[RunEnd]:
    end, graph, over = RunEnd(), state.workflow.graph, asyncio.Event()
    if not (isinstance(graph, Plan) and graph.issue):
        yield end
        return
    number, said = graph.issue, set[str]()

    def report(error: object) -> None:
        if (cause := one_line(ctx.secrets.mask(str(error)), 400)) not in said:
            said.add(cause)
            ctx.journal.write("", "note", f"issue #{number} could not be updated: {cause}")

    task = asyncio.create_task(_follow(ctx, state, number, end, over, report))
    try:
        yield end
        over.set()
        hurried = end.ending in ("cancelled", "unfinished")
        await asyncio.wait([task], timeout=_LAST_WORD_OF_A_STOP if hurried else _LAST_WORD)
    finally:
        task.cancel()
        [failure] = await asyncio.gather(task, return_exceptions=True)
    if isinstance(failure, Exception):
        report(failure)
    if failure and end.ending == "done":
        refused = isinstance(failure, BadInput) or (
            isinstance(failure, Halt) and failure.stop.kind == "person"
        )
        end.close_is_due = not refused
        again = "Fix that, then run" if refused else "The scheduler tries again, and so does"
        news = f"issue #{number} may still be open. {again} `{ctx.run.resume_command}`"
        ctx.journal.write("", "note", news)


async def _follow(
    ctx: RunContext,
    state: RunState,
    number: int,
    end: RunEnd,
    over: asyncio.Event,
    report: Callable[[object], None],
) -> None:
    """One task makes every write, so that none is under way when the next looks for the comment."""

    async def update(ending: Ending | None) -> None:
        plan, saved = state.workflow.graph, state.store.state
        assert isinstance(plan, Plan)
        await progress.recall(plan)
        if ending == "done":
            await progress.deliver(plan, saved)
        elif saved.status != "done":
            await progress.show(status_comment(plan, saved, ending))

    async with tracker_of(ctx) as tracker:
        progress = _Progress(ctx, tracker, ctx.run, number)
        while not over.is_set():
            try:
                await update(None)
                gap = min(ctx.settings.forge.poll, _LONGEST_GAP)
            except Exception as error:  # whatever the forge answers
                report(error)
                gap = _LONGEST_GAP if _pause(error) is not None else 60 * _LONGEST_GAP
            with suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), gap)
        try:
            await update(end.ending)
        except Halt as halt:
            if (pause := _pause(halt)) is None or pause > _SHORT_WAIT or end.ending == "cancelled":
                raise
            await asyncio.sleep(pause)
            await update(end.ending)


def _pause(error: Exception) -> float | None:
    """None if waiting will not help."""
    until = error.stop.until if isinstance(error, Halt) else None
    return until and max(0.0, until - time.time()) + 0.05
