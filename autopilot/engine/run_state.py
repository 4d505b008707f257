"""Where every node stands. Each change to a record is applied, saved and announced here."""

import asyncio
import time
from collections.abc import Sequence

from autopilot.core.outcomes import Outcome
from autopilot.core.state import NodeState
from autopilot.engine.context import RunContext
from autopilot.engine.workflow import RunListener, Workflow
from autopilot.runs.inbox import item_id
from autopilot.runs.store import Store

_LONG_WAIT = 30 * 60


class RunState:
    def __init__(
        self, ctx: RunContext, store: Store, workflow: Workflow, listener: RunListener
    ) -> None:
        self.store, self.workflow, self.listener = store, workflow, listener
        self.records = store.records
        self.waiting: dict[str, str] = {}  # what each idle node waits for
        self.worktree_failed: set[str] = set()  # this run does not try these again
        self.changed = asyncio.Event()
        self._ctx = ctx

    def next_step(self, id: str) -> str | None:
        return self.workflow.next_step(id, self.records[id])

    def set_waiting(self, id: str, what: str) -> None:
        if what != self.waiting.get(id):
            self.waiting[id] = what
            self._ctx.journal.write(id, "waiting", what)
            self.changed.set()

    async def update(
        self, id: str, outcomes: Sequence[Outcome], *, step_over: bool = False
    ) -> None:
        """Applies the outcomes and returns once they are on disk."""
        before, record = self.records[id], self.workflow.apply(id, outcomes, time.time())
        record.seq += step_over
        record.step = self.workflow.next_step(id, record)
        if record.error:
            record.error = self._ctx.secrets.mask(record.error)
        self.listener.on_transition(id, before, record)
        self._update_inbox(id, record, step_over)
        self.store.put(id, record)
        await self.store.save()
        self._announce(id, before, record)
        self.changed.set()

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
            ctx.notifier.tell(f"blocked {id} {record.seq}", f"{name} is blocked", error)
        if record.failure and record.failure != before.failure and not record.finished:
            journal.write(id, "note", record.failure.summary)
        if record.retry_count > before.retry_count:
            journal.write(id, "note", f"trying again ({record.retry_count})")
        if stop is None or stop == before.stop:
            return
        if record.parked:
            journal.write(id, "person", error)
        elif stop.until and record.waiting_since and stop.until - record.waiting_since > _LONG_WAIT:
            # One message for all the PRs that one outage holds up: they began to wait together.
            period = record.waiting_since // (4 * _LONG_WAIT)
            ctx.notifier.tell(f"wait {period}", f"{name} is waiting", stop.reason)
