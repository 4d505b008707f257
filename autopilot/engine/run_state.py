"""Where every node stands. Each change to a record is applied, saved and announced here."""

import asyncio
import time
from collections.abc import Sequence

from autopilot.core.lifecycle import Step
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import WorkGraph
from autopilot.core.state import NodeState
from autopilot.engine.context import RunContext
from autopilot.engine.history_writer import HistoryWriter
from autopilot.engine.workflow import GraphChange, RunListener, Watcher, Workflow
from autopilot.runs.inbox import item_id
from autopilot.runs.store import Store

_LONG_WAIT = 30 * 60


class RunState:
    def __init__(
        self,
        ctx: RunContext,
        store: Store,
        workflow: Workflow,
        listener: RunListener,
        watcher: Watcher | None,
    ) -> None:
        self.store, self.workflow, self.listener = store, workflow, listener
        self.watcher = watcher
        self.records = store.records
        self.waiting: dict[str, str] = {}  # what each idle node waits for
        self.worktree_failed: set[str] = set()  # this run does not try these again
        self.rechecked: dict[str, str | None] = {}  # the item that each was parked on
        self.changed = asyncio.Event()
        self.history = HistoryWriter(ctx, store.state)
        self._ctx = ctx
        ctx.dispatcher.ledger.note_saved({id: r.cost_usd for id, r in store.state.nodes.items()})

    def next_step(self, id: str) -> str | None:
        record = self.records[id]
        step = self.workflow.next_step(id, record)
        waits = (step == Step.MERGE and not record.merging) or id not in self.workflow.graph.nodes
        return None if waits and self.held else step

    @property
    def held(self) -> bool:
        return bool(self.watcher and self.watcher.holds)

    def is_recheck(self, id: str) -> bool:
        """Whether a parked node is only being looked at again: no person has resumed it."""
        asked = self.records[id].asked
        if not (asked and self._ctx.inbox.get(asked)):  # an answer closes a notice
            return False
        return self.rechecked.get(id) == asked or not self._ctx.attended

    def may_merge_under(self, graph: WorkGraph) -> bool:
        """A last look at the plan's files, for an edit of a moment ago."""
        if self.watcher:
            self.watcher.look()
        return graph is self.workflow.graph and not self.held

    def set_waiting(self, id: str, what: str) -> None:
        if what != self.waiting.get(id):
            self.waiting[id] = what
            self._ctx.journal.write(id, "waiting", what)
            self.changed.set()

    async def update(
        self, id: str, outcomes: Sequence[Outcome], *, step_over: bool = False
    ) -> None:
        """Applies the outcomes and returns once they are on disk."""
        before, record = self._put(id, outcomes, step_over)
        await self.store.save()
        self._announce(id, before, record)
        self.changed.set()

    async def swap(self, change: GraphChange) -> None:
        """The new graph, and all that it does to the records, in one write."""
        present = {id for id in change.outcomes if id in self.records}
        moved = {id: self._put(id, change.outcomes[id], True) for id in present}
        self.workflow = change.workflow
        self.store.track(change.workflow.graph)
        self.listener.on_graph(change.workflow.graph)
        for id in change.outcomes.keys() - present:
            moved[id] = self._put(id, change.outcomes[id], True)
        if amendment := change.amendment:
            self.store.add_amendment(amendment)
        await self.store.save()
        if amendment:
            self._ctx.journal.write("", "note", f"the plan is amended: {amendment}")
            for remark in amendment.remarks:
                self._ctx.journal.write("", "note", remark)
        for id, (before, record) in moved.items():
            self._announce(id, before, record)
        self.changed.set()

    def _put(
        self, id: str, outcomes: Sequence[Outcome], step_over: bool
    ) -> tuple[NodeState, NodeState]:
        before, record = self.records[id], self.workflow.apply(id, outcomes, time.time())
        record.seq += step_over
        record.step = self.workflow.next_step(id, record)
        if record.error:
            record.error = self._ctx.secrets.mask(record.error)
        if record.awaits_amendment:
            record.awaits_amendment = self._ctx.secrets.mask(record.awaits_amendment)
        for each in record.escalations[len(before.escalations) :]:
            each.reason = self._ctx.secrets.mask(each.reason)
        self.listener.on_transition(id, before, record)
        self._update_inbox(id, record, step_over)
        self.history.record(id, self.workflow.graph.nodes.get(id), before, record, outcomes)
        self.store.put(id, record)
        return before, record

    def _update_inbox(self, id: str, record: NodeState, step_over: bool) -> None:
        """Every stop for a person has an item, and no item outlives its question."""
        ctx, stop = self._ctx, record.stop
        if stop and record.parked and stop.item is None:
            stop.item = item_id(ctx.dispatcher.name, id, record.error)
            about = {"node": id, "evidence": record.url or "", "patch": record.patch}
            ctx.inbox.ask(ctx.run.question(stop.item, "notice", record.error or "", **about))
        asking = stop.item if stop and record.parked else None
        # A parked node is rechecked now and then; its question stands until a step succeeds.
        if asking or step_over or record.finished or record.reopened:
            old = ctx.inbox.get(record.asked) if record.asked and record.asked != asking else None
            # An approval that was given still holds for its patch.
            if old and not (old.kind == "approval" and old.reply and old.reply.approved):
                ctx.inbox.close(old.id)
            record.asked = asking

    def _announce(self, id: str, before: NodeState, record: NodeState) -> None:
        ctx, journal, stop = self._ctx, self._ctx.journal, record.stop
        name, error = f"{ctx.run.path.name} {id}", record.error or ""
        if record.status == "merged" != before.status:
            word = "merged" if record.number else ctx.run.words.status("merged")
            journal.write(
                id, "done", f"merged into {ctx.base_branch}" if word == "merged" else word
            )
        elif record.status == "skipped" != before.status:
            journal.write(id, "skipped", error)
        elif record.status == "blocked" != before.status:
            journal.write(id, "blocked", error)
            ctx.notifier.tell_blocked(f"blocked {id} {record.seq}", name, error, id)
        if record.failure and record.failure != before.failure and not record.finished:
            journal.write(id, "note", record.failure.summary)
        if record.awaits_amendment and not before.awaits_amendment:
            journal.write(id, "waiting", f"an amendment, since {record.awaits_amendment}")
        for each in record.escalations[len(before.escalations) :]:
            journal.write(id, "note", f"escalating, since it would block: {each.reason}")
        if record.retry_count > before.retry_count:
            journal.write(id, "note", f"trying again ({record.retry_count})")
        for agent in record.passed_over[len(before.passed_over) :]:
            journal.write(id, "note", f"{agent} kept failing, so the next agent takes over")
        if stop is None or stop == before.stop:
            return
        if record.parked:
            journal.write(id, "person", error)
        elif stop.until and record.waiting_since and stop.until - record.waiting_since > _LONG_WAIT:
            # One message for all the PRs that one outage holds up: they began to wait together.
            period = record.waiting_since // (4 * _LONG_WAIT)
            ctx.notifier.tell(f"wait {period}", f"{name} is waiting", stop.reason)
