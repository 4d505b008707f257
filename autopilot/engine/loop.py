"""A run of one plan: starts each PR when it may, and ends when nothing can move."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.plan import Pr
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop
from autopilot.engine.approval_poller import ApprovalPoller
from autopilot.engine.context import Workshop
from autopilot.engine.driver import drive, interrupt, take_step
from autopilot.engine.merge_queue import MergeQueue
from autopilot.engine.run_state import Board
from autopilot.engine.step_context import Shared, StepContext
from autopilot.hooks.listener import after_complete, before_start
from autopilot.pipeline.reconcile import reconcile
from autopilot.runs.control import Control, Request
from autopilot.runs.live_status import LiveFile, LiveStatus
from autopilot.storage.async_locks import SharedLock

T = TypeVar("T")

_TICK = 0.2  # how soon a request or an answer is noticed; PRs themselves wake the run at once


@dataclass(frozen=True)
class Options:
    waves: bool = False
    stack: bool = False
    no_merge: bool = False
    wait: bool = False  # for people too, instead of ending
    until: float | None = None


class Run:
    def __init__(self, board: Board, shop: Workshop, control: Control, options: Options) -> None:
        self._board, self._shop, self._control, self._options = board, shop, control, options
        self._plan, self._records = board.plan, board.records
        project = shop.outfit.project
        self._settings = project.settings
        stack = (options.stack or self._settings.stack) and not options.waves
        self._schedule = board.schedule(waves=options.waves, stack=stack)
        self._shared = Shared(
            board,
            shop,
            MergeQueue(),
            SharedLock(project.repo.home.folder / "merge.lock"),
            manual=options.no_merge or self._settings.merge.mode == "manual",
            stack_parent=self._stack_parent if stack else lambda _: None,
        )
        self._parking, self._live = ApprovalPoller(shop), LiveFile(shop.folder)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._since: dict[str, float] = {}
        self._revisited: dict[str, str | None] = {}  # the item that each was parked on
        control.on_brake = board.changed.set

    async def go(self) -> Stop | None:
        """Returns what kept it from starting, if a hook did."""
        hooks = self._board.hooks
        await self._begin()
        try:
            hooks.carry_on()
            if not (refusal := await self._attend(before_start(self._board))):
                await self._until_nothing_moves()
                await self._attend(after_complete(self._board))
            await self._attend(hooks.finish())
        finally:
            await self._drop(*self._tasks)
            await hooks.close()
        if self._control.brake == "cancel":
            await self._stop_jobs()
        return refusal

    async def serve_alone(self) -> None:
        """Takes steering requests in place of a run, and starts nothing."""
        await self._control.serve(self._steer)
        if self._control.brake == "cancel":
            await self._stop_jobs()
        await self._spread_knock_ons()
        for pr in self._plan.prs.values():
            if self._board.next_step(pr.id) == Step.HAND_OVER:
                await take_step(StepContext(self._shared, pr, Step.HAND_OVER))

    async def _begin(self) -> None:
        # The saved status knows nothing of PRs that have been added since.
        grown = any(record.status == "pending" for record in self._records.values())
        unfinished = grown or self._board.store.state.status != "done"
        if unfinished and self._board.hooks.heeds("after_complete"):
            await self._board.store.owe_completion(True)
        await self._board.store.save()
        for pr in self._plan.prs.values():
            stop = self._records[pr.id].stop
            outcomes = await reconcile(StepContext(self._shared, pr, Step.PREPARE))
            if stop and stop.kind != "blocked":
                outcomes.insert(0, self._parking.answered(stop) or o.Resumed())
            if outcomes:
                await self._board.update(pr.id, outcomes)

    async def _attend(self, hooks: Coroutine[Any, Any, T]) -> T | None:
        """Awaits hooks of the plan as a whole, and listens meanwhile. None if it is braked."""
        task = asyncio.create_task(hooks)
        try:
            while not self._control.brake:
                await asyncio.wait([task], timeout=_TICK)
                if task.done():
                    return task.result()
                await self._take_requests()
            return None
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _until_nothing_moves(self) -> None:
        next_tick = 0.0
        while True:
            self._board.changed.clear()
            self._reap()
            if time.monotonic() >= next_tick or not self._tasks:
                await self._listen()
                next_tick = time.monotonic() + _TICK
            if self._control.brake:
                return
            await self._spread_knock_ons()
            self._start_what_may()
            parked = any(record.parked for record in self._records.values())
            # While a hook keeps the run alive, a `retry` must still find it at work.
            if not (self._tasks or (self._options.wait and parked) or self._held_by_hooks()):
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._board.changed.wait(), _TICK)

    def _held_by_hooks(self) -> bool:
        return self._board.store.state.status != "done" and self._board.hooks.busy

    def _reap(self) -> None:
        for id in [id for id, task in self._tasks.items() if task.done()]:
            self._tasks.pop(id).result()  # an error that no step expects ends the run
            record = self._records[id]
            if not record.finished and not record.parked:
                self._shop.journal.write(id, "rest", "")

    async def _take_requests(self) -> None:
        if self._options.until is not None and time.time() >= self._options.until:
            self._control.pull("cancel")
        await self._control.serve(self._steer)
        self._board.hooks.take_answers()

    async def _listen(self) -> None:
        """To the clock, to steering requests, and to people's answers."""
        await self._take_requests()
        # PRs that are only being looked at again must not keep one another's run alive.
        busy = self._options.wait or any(
            id not in self._revisited or self._revisited[id] != self._records[id].asked
            for id in self._tasks
        )
        for id, record in list(self._records.items()):
            if not (record.parked and record.stop) or id in self._tasks:
                continue
            if answer := self._parking.answered(record.stop):
                await self._board.update(id, [answer])
            elif busy and self._parking.due(id, record.stop):
                self._revisited[id] = record.asked
                await self._board.update(id, [o.Resumed()])
        self._live.show({id: self._doing(id) for id in self._tasks})

    async def _spread_knock_ons(self) -> None:
        while consequences := list(self._board.propagate_skips()):
            for id, outcome in consequences:
                await self._drop(id)
                await interrupt(self._shared, self._plan.prs[id], outcome)

    def _start_what_may(self) -> None:
        for id, record in self._records.items():
            under_way = record.status != "pending" and id not in self._tasks
            due = under_way and id not in self._shared.worktree_failed and self._board.next_step(id)
            if due or (
                record.pending_hooks and id not in self._tasks and record.status != "pending"
            ):
                self._start(self._plan.prs[id])
        working = sum(id not in self._board.waiting for id in self._tasks)
        free = self._settings.max_parallel - working
        for pr in self._schedule.starting(self._as_seen_by_dependants(), self._tasks, free):
            self._start(pr)

    def _as_seen_by_dependants(self) -> dict[str, NodeState]:
        """A merge counts for them once its `auto` hooks have ended."""
        return self._records | {
            id: record.model_copy(update={"status": "review", "published": None})
            for id, record in self._records.items()
            if record.pending_hooks and record.status == "merged"
        }

    def _start(self, pr: Pr) -> None:
        task = self._tasks[pr.id] = asyncio.create_task(drive(self._shared, pr))
        task.add_done_callback(lambda _: self._board.changed.set())
        self._since[pr.id] = time.time()

    async def _drop(self, *ids: str) -> None:
        """Stops driving these PRs. Their jobs run on."""
        tasks = [self._tasks.pop(id) for id in ids if id in self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _stop_jobs(self) -> None:
        await self._board.hooks.stop()
        begun = [pr for pr in self._plan.prs.values() if self._records[pr.id].head]
        await asyncio.gather(*(interrupt(self._shared, pr) for pr in begun))
        await self._shop.dispatcher.stop()

    async def _steer(self, request: Request) -> str:
        id = request.node
        if request.action == "cancel":
            self._control.pull("cancel")
            return "Cancelled. Its agents have stopped, and their edits are kept."
        if refusal := self._board.control_error(request.action, id):
            raise BadInput(refusal)
        await self._drop(id)
        self._shared.worktree_failed.discard(id)
        outcome = o.Reopened(request.note) if request.action == "retry" else o.Skipped()
        await interrupt(self._shared, self._plan.prs[id], outcome)
        return f"{id} is {'reopened' if request.action == 'retry' else 'skipped'}."

    def _stack_parent(self, pr: Pr) -> str | None:
        return self._schedule.stack_parent(pr, self._records)

    def _doing(self, id: str) -> LiveStatus:
        jobs = self._shop.dispatcher.progress_of(id)
        waiting = self._board.waiting.get(id)
        return LiveStatus(
            since=self._since[id],
            activity=waiting or (jobs[-1].activity if jobs else ""),
            waiting=waiting is not None or bool(jobs and jobs[-1].waiting),
            cost_usd=sum(job.cost_usd or 0 for job in jobs) or None,
            worker=", ".join(sorted({job.worker for job in jobs if job.worker})) or None,
        )
