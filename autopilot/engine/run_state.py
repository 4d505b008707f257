"""Where every PR stands. All changes to a record pass through here, and are told from here."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from autopilot.core.hooks import HookEvent
from autopilot.core.lifecycle import Policy, Step, next_step
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import Plan
from autopilot.core.scheduling import StartOrder, control_error, propagate_skips
from autopilot.core.state import NodeState
from autopilot.core.transitions import apply
from autopilot.engine.context import Workshop
from autopilot.hooks.events import events_of
from autopilot.hooks.runner import HookRunner
from autopilot.runs.identity import Target
from autopilot.runs.inbox import InboxItem, item_id
from autopilot.runs.store import Store

if TYPE_CHECKING:
    from autopilot.engine.step_context import StepContext

_LONG_WAIT = 30 * 60


class Board:
    """With the rules of a plan. A playbook's board replaces those, and brings steps of its own."""

    own_steps: ClassVar[Mapping[Step, Callable[["StepContext"], Awaitable[list[Outcome]]]]] = {}

    def __init__(self, target: Target, plan: Plan, store: Store, shop: Workshop) -> None:
        self.target, self.plan, self.store = target, plan, store
        self.records = store.records
        self.waiting: dict[str, str] = {}  # what each idle PR waits for
        self.changed = asyncio.Event()
        self.hooks = HookRunner(shop, target, plan.hooks)
        self._shop = shop
        project = shop.outfit.project
        self.policies = {
            id: Policy.of(pr, project.settings, hosted=project.hosted)
            for id, pr in plan.prs.items()
        }

    def next_step(self, id: str, record: NodeState | None = None) -> Step | None:
        record = record or self.records[id]
        parent = self.store.state.prs.get(record.stacked_on) if record.stacked_on else None
        return next_step(record, self.policies[id], parent)

    def after(self, id: str, outcomes: Sequence[Outcome]) -> NodeState:
        return apply(self.records[id], outcomes, self.policies[id], time.time())

    def schedule(self, *, waves: bool, stack: bool) -> StartOrder:
        return StartOrder(self.plan, waves=waves, stack=stack)

    def propagate_skips(self) -> Iterable[tuple[str, Outcome]]:
        return propagate_skips(self.plan, self.records)

    def control_error(self, action: str, id: str) -> str | None:
        return control_error(self.plan, self.records, action, id)

    def milestones(self, id: str, before: NodeState, record: NodeState) -> list[HookEvent]:
        return events_of(self.plan.prs[id], before, record)

    def success(self, record: NodeState) -> str:
        return f"merged into {self._shop.outfit.project.base}"

    def set_waiting(self, id: str, what: str | None) -> None:
        if what == self.waiting.get(id):
            return
        if what is None:
            del self.waiting[id]
        else:
            self.waiting[id] = what
            self._shop.journal.write(id, "waiting", what)
            self.changed.set()

    async def update(
        self, id: str, outcomes: Sequence[Outcome], *, step_over: bool = False
    ) -> None:
        """Applies the outcomes and returns once they are on disk."""
        before, record = self.records[id], self.after(id, outcomes)
        record.seq += step_over
        record.step = self.next_step(id, record)
        if record.error:
            record.error = self._shop.outfit.project.secrets.mask(record.error)
        reached = self.milestones(id, before, record)
        record.pending_hooks += [each for each in reached if self.hooks.heeds(each.event)]
        self._mind_inbox(id, record, step_over)
        self.store.put(id, record)
        await self.store.save()
        self._announce(id, before, record)
        self.changed.set()

    def _mind_inbox(self, id: str, record: NodeState, step_over: bool) -> None:
        """Every stop for a person has an item, and no item outlives its question."""
        stop = record.stop
        if stop and record.parked and stop.item is None:
            stop.item = item_id(self._shop.dispatcher.name, id, record.error)
            notice = InboxItem(
                id=stop.item,
                kind="notice",
                target=self.target.name,
                run=self._shop.folder.name,
                node=id,
                question=record.error or stop.reason,
                evidence=record.url or "",
                patch=record.patch,
            )
            self._shop.inbox.ask(notice)
        asking = stop.item if stop and record.parked else None
        # A parked PR is woken now and then only to look; its question stands until a step succeeds.
        if asking or step_over or record.finished or record.reopened:
            if record.asked and record.asked != asking:
                self._shop.inbox.withdraw(record.asked)
            record.asked = asking

    def _announce(self, id: str, before: NodeState, record: NodeState) -> None:
        journal, notifier, stop = self._shop.journal, self._shop.notifier, record.stop
        name = f"{self.target.path.name} {id}"
        if record.status == "merged" != before.status:
            journal.write(id, "done", self.success(record))
        elif record.status == "skipped" != before.status:
            journal.write(id, "skipped", record.error or "")
        elif record.status == "blocked" != before.status:
            journal.write(id, "blocked", record.error or "")
            notifier.tell(f"blocked {id} {record.seq}", f"{name} is blocked", record.error or "")
        if record.failure and record.failure != before.failure and not record.finished:
            journal.write(id, "note", record.failure.summary)
        if record.retry_count > before.retry_count:
            journal.write(id, "note", f"trying again ({record.retry_count})")
        if stop is None or stop == before.stop:
            return
        if record.parked:
            journal.write(id, "person", record.error or "")
            # A notice is keyed by its cause, so that one refused login is one message in all.
            item = self._shop.inbox.get(stop.item or "")
            key = item.id if item and item.kind == "approval" else record.error
            body = f"{record.error}\nSee `autopilot inbox`."
            notifier.tell(f"person {key}", f"{name} needs you", body)
        elif stop.until and record.waiting_since:
            # Likewise, the PRs that one outage holds up began to wait at about the same time.
            period = record.waiting_since // (4 * _LONG_WAIT)
            if stop.until - record.waiting_since > _LONG_WAIT:
                notifier.tell(f"wait {period}", f"{name} is waiting", stop.reason)
