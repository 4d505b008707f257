"""The engine: starts each node of a workflow when it may, and ends when none can advance."""

import asyncio
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import printable
from autopilot.engine.approval_poller import ApprovalPoller
from autopilot.engine.context import RunContext
from autopilot.engine.driver import drive, interrupt, stop_jobs, take_step
from autopilot.engine.run_state import RunState
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import GraphChange
from autopilot.git.command import GitTimeout
from autopilot.jobs.journal import RUN_STARTS
from autopilot.runs.control import Control, Request
from autopilot.runs.live_status import LiveStatus, write_live
from autopilot.runs.run_spec import Ending

T = TypeVar("T")

_TICK = 0.2  # how soon a request or an answer is noticed; nodes themselves wake the loop at once


class Engine:
    def __init__(self, ctx: RunContext, state: RunState, control: Control) -> None:
        self._ctx, self._state, self._control = ctx, state, control
        self._records, self._listener = state.records, state.listener
        self._approvals = ApprovalPoller(ctx)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._since: dict[str, float] = {}
        self._not_withdrawn: dict[str, str] = {}
        self._rechecked = state.rechecked
        self._live: dict[str, LiveStatus] | None = None
        control.on_stop = state.changed.set

    async def run(self, *, wait: bool = False) -> Ending:
        """With `wait`, it waits for people too, instead of ending as `parked`."""
        self._ctx.journal.write("", "rest", RUN_STARTS)
        self._check_deadline()
        await self._swap(GraphChange(self._state.workflow, {}))
        with self._unless_stopped():
            await self._follow_edits()
            await self._reconcile()
        try:
            refusal = await self._while_serving(self._listener.on_start())
            while True:
                if not refusal:
                    with self._unless_stopped():
                        await self._until_idle(wait)
                ended_under = self._state.workflow
                await self._while_serving(self._listener.on_end())
                await self._follow_edits()  # the last hooks may have taken long
                if refusal or self._control.stopping or self._state.workflow is ended_under:
                    break
        finally:
            await self._stop_driving(*self._tasks)
            await self._listener.close(stop_jobs=False)
        await self._stop_jobs_if_cancelled()
        await self._state.store.flush()
        if self._state.watcher:
            await self._state.watcher.close()
        return "blocked" if refusal and refusal.kind == "blocked" else self._ending()

    async def serve_alone(self) -> Ending:
        """Takes requests in place of a run, and starts nothing."""
        await self._follow_edits()
        await self._control.serve(self._handle)
        await self._stop_jobs_if_cancelled()
        await self._draw_consequences()
        for id in self._records:
            if self._state.next_step(id) == Step.HAND_OVER:
                await take_step(self._at(id))
        await self._state.store.flush()
        return self._ending()

    @contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        """A git command that was ended so that the run could stop is no error."""
        try:
            yield
        except GitTimeout:
            if not self._control.stopping:
                raise

    async def _follow_edits(self) -> None:
        if watcher := self._state.watcher:
            async for change in watcher.changes():
                await self._swap(change)

    async def _swap(self, change: GraphChange) -> None:
        """Goes on under another graph, after stopping the nodes that it disturbs."""
        ledger, outcomes = self._ctx.dispatcher.ledger, dict(change.outcomes)
        await self._stop_driving(*outcomes)
        for id in outcomes.keys() & self._records.keys():
            stopped = await stop_jobs(self._at(id))
            outcomes[id] = [*stopped, ledger.book(id), *self._reply_to(id), *outcomes[id]]
        own = change.workflow.graph.budget_usd
        ledger.budget_usd = self._ctx.settings.limits.budget_usd if own is None else own
        await self._state.swap(replace(change, outcomes=outcomes))

    async def _reconcile(self) -> None:
        state = self._state
        for id in list(self._records):
            stop = self._records[id].stop
            outcomes = await state.workflow.steps[Step.RECONCILE](self._at(id, Step.RECONCILE))
            if stop and stop.kind != "blocked":
                if answer := self._approvals.answered(stop):
                    outcomes.insert(0, answer)
                elif self._ctx.attended or not self._is_at_daily_budget(stop):
                    outcomes.insert(0, o.Resumed())
            if outcomes:
                await state.update(id, outcomes)

    def _is_at_daily_budget(self, stop: Stop) -> bool:
        """Only a person lifts that stop. Room comes back by cents, each of which would start a
        job only for it to be stopped."""
        return stop.kind == "person" and self._ctx.dispatcher.ledger.is_daily_stop(stop.reason)

    async def _while_serving(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Awaits the listener, and takes requests meanwhile. None if the run is stopped."""
        task = asyncio.create_task(work)
        try:
            while not self._control.stopping:
                await asyncio.wait([task], timeout=_TICK)
                if task.done():
                    return task.result()
                await self._take_requests()
            return None
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _until_idle(self, wait: bool) -> None:
        next_tick = 0.0
        while True:
            self._state.changed.clear()
            self._reap()
            if time.monotonic() >= next_tick or not self._tasks:
                await self._poll(wait)
                next_tick = time.monotonic() + _TICK
            if self._control.stopping:
                return
            await self._draw_consequences()
            self._start_ready_nodes()
            awaits_person = wait and (
                self._state.held or any(record.parked for record in self._records.values())
            )
            # While a hook keeps the run alive, a `retry` must still find it at work.
            unfinished = self._state.store.state.status != "done"
            if not (self._tasks or awaits_person or (unfinished and self._listener.busy)):
                if not await self._state.workflow.has_more_to_do(self._at("")):
                    return
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._state.changed.wait(), _TICK)

    def _reap(self) -> None:
        for id in [id for id, task in self._tasks.items() if task.done()]:
            self._tasks.pop(id).result()  # an error that no step expects ends the run
            record = self._records[id]
            if not record.finished and not record.parked:
                self._ctx.journal.write(id, "rest", "")

    def _check_deadline(self) -> None:
        if self._control.has_deadline and self._ctx.options.is_overdue(time.time()):
            self._control.stop("cancel")

    async def _take_requests(self) -> None:
        self._check_deadline()
        await self._state.store.refresh()
        await self._control.serve(self._handle)
        if not self._control.stopping:
            self._listener.poll()

    async def _poll(self, wait: bool) -> None:
        """Edits of the plan, the deadline, requests, and people's answers."""
        await self._follow_edits()
        await self._take_requests()
        # Nodes that are only being rechecked must not keep one another's run alive.
        busy = wait or any(
            id not in self._rechecked or self._rechecked[id] != self._records[id].asked
            for id in self._tasks
        )
        for id, record in list(self._records.items()):
            if not (record.parked and record.stop) or id in self._tasks:
                continue
            if answer := self._approvals.answered(record.stop):
                await self._state.update(id, [answer])
            elif self._is_at_daily_budget(record.stop):
                continue
            elif busy and self._approvals.recheck_is_due(id, record.stop):
                self._rechecked[id] = record.asked
                await self._state.update(id, [o.Resumed()])
        if (live := {id: self._live_status(id) for id in self._tasks}) != self._live:
            write_live(self._ctx.run.folder, live)
            self._live = live

    async def _draw_consequences(self) -> None:
        while consequences := list(self._state.workflow.consequences()):
            for id, outcome in consequences:
                await self._interrupt(id, outcome)

    def _start_ready_nodes(self) -> None:
        state = self._state
        for id, record in self._records.items():
            if record.status == "pending" or id in self._tasks:
                continue
            if record.pending_hooks or (id not in state.worktree_failed and state.next_step(id)):
                self._start(id)
        if state.held:
            return
        working = sum(id not in state.waiting for id in self._tasks)
        free = self._ctx.settings.max_parallel - working
        for id in state.workflow.ready(self._as_seen_by_dependants(), self._tasks, free):
            self._start(id)

    def _as_seen_by_dependants(self) -> dict[str, NodeState]:
        """A merge counts for them once the listener has dealt with it."""
        return self._records | {
            id: record.model_copy(update={"status": "review", "published": None, "head": None})
            for id, record in self._records.items()
            if record.pending_hooks and record.status == "merged"
        }

    def _start(self, id: str) -> None:
        task = self._tasks[id] = asyncio.create_task(drive(self._ctx, self._state, id))
        task.add_done_callback(lambda _: self._state.changed.set())
        self._since[id] = time.time()

    async def _stop_driving(self, *ids: str) -> None:
        """Their jobs run on."""
        tasks = [self._tasks.pop(id) for id in ids if id in self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _interrupt(self, id: str, *then: o.Outcome) -> None:
        await self._stop_driving(id)
        await interrupt(self._at(id), *(self._reply_to(id) if then else ()), *then)

    def _reply_to(self, id: str) -> list[o.Outcome]:
        """One that is waiting must be taken before anything else closes its item."""
        record = self._records[id]
        reply = self._approvals.answered(record.stop) if record.stop and record.parked else None
        return [reply] if reply else []

    async def _stop_jobs_if_cancelled(self) -> None:
        if self._control.stopping == "cancel":
            await self._withdraw_merges()
            await self._listener.close(stop_jobs=True)
            await asyncio.gather(
                *(self._interrupt(id) for id, r in self._records.items() if r.head)
            )
            await self._ctx.dispatcher.stop()

    async def _withdraw_merges(self) -> list[str]:
        """The forge would land them after a person has said stop. Returns what went wrong."""
        ids = [id for id, record in self._records.items() if record.merging]
        await self._stop_driving(*ids)
        for id in [id for id in ids if id not in self._not_withdrawn]:
            try:
                step = self._state.workflow.steps[Step.WITHDRAW]
                await self._state.update(id, await step(self._at(id, Step.WITHDRAW)))
            except Halt as halt:
                self._not_withdrawn[id] = halt.stop.reason
                self._ctx.journal.write(id, "note", halt.stop.reason)
        return list(self._not_withdrawn.values())

    async def _handle(self, request: Request) -> str:
        id, retry = request.node, request.action == "retry"
        if request.action == "cancel":
            self._control.stop("cancel")
            done = "Cancelled. Its agents have stopped, and their edits are kept."
            return "\n".join([done, *await self._withdraw_merges()])
        await self._follow_edits()  # the request may be about an edit of a moment ago
        if request.action == "revert":  # one of this plan's has begun, landed or been called off
            await self._draw_consequences()
            return "The plan has read its reverts."
        if request.amendment:
            if not self._state.watcher:
                raise BadInput("only a plan can be amended")
            async for change in self._state.watcher.amend(request.amendment):
                await self._swap(change)
            return f"Amended: {request.amendment.amendment}."
        request.check(self._records.get(id))
        if refusal := self._state.workflow.control_error(request.action, id):
            raise BadInput(refusal)
        note = self._ctx.secrets.mask(printable(request.note)).strip()
        if note and self._records[id].status == "merged":
            raise BadInput(f"{id} has merged, so no agent would get the note. Leave `--note` out")
        self._state.worktree_failed.discard(id)
        await self._interrupt(id, o.Reopened(note) if retry else o.Skipped())
        return f"{id} is {'reopened' if retry else 'skipped'}."

    def _at(self, id: str, step: Step = Step.HAND_OVER) -> StepContext:
        return StepContext(**vars(self._ctx), state=self._state, id=id, step=step)

    def _ending(self) -> Ending:
        state, stopping = self._state.store.state, self._control.stopping
        hooks_due = state.status == "done" and state.completion_owed
        hooks_due |= any(record.pending_hooks for record in self._records.values())
        if (state.status == "done" or state.status == "blocked") and not (hooks_due and stopping):
            return state.status
        return "cancelled" if stopping == "cancel" else "unfinished" if stopping else "parked"

    def _live_status(self, id: str) -> LiveStatus:
        jobs, waiting = self._ctx.dispatcher.progress_of(id), self._state.waiting.get(id)
        return LiveStatus(
            since=self._since[id],
            activity=waiting or (jobs[-1].activity if jobs else ""),
            waiting=waiting is not None or bool(jobs and jobs[-1].waiting),
            cost_usd=sum(job.cost_usd or 0 for job in jobs) or None,
            estimated=any(job.estimated for job in jobs),
            worker=", ".join(sorted({job.worker for job in jobs if job.worker})) or None,
        )
