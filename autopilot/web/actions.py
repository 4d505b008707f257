"""The dashboard's buttons. Each does what the command of the same name does."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from autopilot.actions import resuming, reverting
from autopilot.actions.approvals import answer
from autopilot.actions.dismissing import dismiss, restore
from autopilot.actions.lookup import all_runs
from autopilot.actions.runs import send_request
from autopilot.actions.todo_answers import plan_and_run_answered, schedule_that_asked
from autopilot.core.base import Strict
from autopilot.core.problems import BadInput
from autopilot.runs.control import CHANGED, Request
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.scheduler.locks import is_daemon_running
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.attention import RepoView, what_acts_on_answers
from autopilot.web.previews import Preview, left_unapplied
from autopilot.web.views import run_version

_QUICK = 3  # seconds for which a click waits for its preview


class ActionRequest(Strict):
    action: Literal[
        "approve", "reject", "retry", "skip", "cancel", "resume",
        "amend", "revert", "apply", "discard", "dismiss", "restore",
    ]  # fmt: skip
    repo: str = ""  # the name of its state folder, with `--all`
    item: str = ""  # of the inbox; or the key of what is dismissed
    run: str = ""  # the name of its folder
    node: str = ""
    note: str = ""
    seen: str = ""  # the version that the page showed. A script may leave it out
    resume: bool = False  # the person knows that the run was cancelled, and wants it to go on

    @property
    def is_as_released(self) -> bool:
        """From a program older than these keys. Its answer resumes no run, and its retry any."""
        return not self.model_fields_set & {"seen", "resume"}

    def check(self, version: str) -> None:
        if self.seen and self.seen != version:
            raise BadInput(CHANGED)


class Buttons:
    """For the life of the server. Work that outlasts a request ends with the server."""

    def __init__(self) -> None:
        self.previews = left_unapplied()
        self._tasks: set[asyncio.Task[None]] = set()

    async def press(self, home: RepoStateDir, request: ActionRequest) -> str:
        """Returns what to tell the user."""
        action = request.action
        if action in ("approve", "reject"):
            return await self._answer(home, request)
        if action in ("dismiss", "restore"):
            return await asyncio.to_thread(_dismiss_or_restore, home, request)
        if not (run := _find(home, request.run)):
            raise BadInput("that plan is not here any longer")
        if action == "amend" or action == "revert":
            preview = Preview(action, run, request.note, request.node or None)
            return await self._propose(preview, revises=request.seen)
        if action in ("apply", "discard"):
            return await self._decide(run, request)
        if action == "retry":
            return await self._retry(run, request)
        if action == "skip":
            return await reverting.skip(run, request.node, request.seen)
        request.check(run_version(run))
        if action == "cancel":
            return await send_request(run, Request(action="cancel"))
        return await resuming.resume(run)

    async def _answer(self, home: RepoStateDir, request: ActionRequest) -> str:
        item = next((each for each in Inbox(home).waiting() if each.id == request.item), None)
        if request.seen and item is None:
            raise BadInput("that has been answered already, or waits no longer")
        request.check(item.digest if item else "")
        approved = request.action == "approve"
        said = answer(home, request.item, approved=approved, note=request.note)
        if item is None or request.is_as_released:
            return said
        if not (item.run or Inbox(home).get(item.id)):  # a lesson, now applied
            return said
        verdict = said.partition(".")[0]  # the rest tells a terminal's user what to type
        if (schedule := schedule_that_asked(home, item)) and not is_daemon_running():
            self._in_background(plan_and_run_answered(schedule))
            return f"{verdict}. The planner takes it up now." if approved else f"{verdict}."
        if not ((run := _find(home, item.run)) and run.spec()):
            return f"{verdict}. {what_acts_on_answers()}"
        is_due = partial(resuming.answer_is_due, run, item)
        return f"{verdict}. {await self._go_on(run, request, is_due)}"

    async def _retry(self, run: RunRef, request: ActionRequest) -> str:
        retry = Request(action="retry", node=request.node, note=request.note, seen=request.seen)
        said = await send_request(run, retry)
        return f"{said} {await self._go_on(run, request, partial(resuming.work_is_due, run))}"

    async def _propose(self, preview: Preview, revises: str) -> str:
        run = preview.run
        if earlier := self.previews.get(run):
            if earlier.id != revises or not earlier.is_drafted:
                raise BadInput("another change to this plan is proposed. Apply or discard it first")
            question = earlier.amendment.question if earlier.amendment else ""
            preview.text = "\n".join(filter(None, (earlier.text, question, preview.text)))
        if preview.kind == "amend" and not preview.text.strip():
            raise BadInput("say what should change")
        preview.keep_text()
        self.previews[run] = preview
        preview.drafting = self._in_background(preview.draft())
        await asyncio.wait([preview.drafting], timeout=_QUICK)
        return "Nothing changes until you have seen it and agreed."

    async def _decide(self, run: RunRef, request: ActionRequest) -> str:
        preview = self.previews.get(run)
        if preview is None or request.seen != preview.id:
            raise BadInput(CHANGED)
        del self.previews[run]  # first, so that it cannot be applied twice
        if request.action == "discard":
            preview.discard()
            return "Discarded. Nothing was changed."
        try:
            if preview.kind == "revert":
                return await preview.begin_revert()
            said = await preview.apply_amendment()
        except Exception:
            self.previews.setdefault(run, preview)
            raise
        preview.discard()
        return f"{said} {await self._go_on(run, request, partial(resuming.work_is_due, run))}"

    async def _go_on(self, run: RunRef, request: ActionRequest, is_due: Callable[[], bool]) -> str:
        if not run.running:
            return await resuming.go_on(
                run, even_if_cancelled=request.resume or request.is_as_released
            )

        async def watch() -> None:
            with suppress(BadInput):  # the page lists it as needing a resume, which says why not
                await resuming.go_on_if_missed(run, is_due)

        self._in_background(watch())
        return "The run applies it now."

    def _in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # the loop keeps only a weak reference
        task.add_done_callback(self._tasks.discard)
        return task


def _find(home: RepoStateDir, key: str) -> RunRef | None:
    return next((run for run in all_runs(home) if run.folder.name == key), None)


def _dismiss_or_restore(home: RepoStateDir, request: ActionRequest) -> str:
    concern = next((each for each in RepoView(home).concerns if each.key == request.item), None)
    if concern is None:
        raise BadInput(CHANGED)
    if request.action == "restore":
        restore(home, concern.key)
        return "Restored."
    request.check(concern.seen)
    dismiss(home, concern.key, concern.seen)
    return "Dismissed. It comes back if something new happens to it."
