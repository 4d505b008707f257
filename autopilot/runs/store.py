"""A run's state, and its two files. The run that holds the lock is their only writer."""

import asyncio
import secrets
from datetime import datetime

from autopilot.core.plan import Plan
from autopilot.core.scheduling import plan_status
from autopilot.core.state import NodeState, State
from autopilot.core.state_merge import merge_states
from autopilot.runs.identity import Target
from autopilot.runs.state_file import record_text, state_text
from autopilot.storage.atomic_write import write_atomically


def load_state(target: Target, plan: Plan) -> State:
    """With the user's edits worked in, and a record for every PR."""
    state = merge_states(*target.saved_states())
    state.name, state.plan_dir = plan.name, target.name
    state.run_id = state.run_id or secrets.token_hex(4)
    for pr in plan.prs.values():
        state.prs.setdefault(pr.id, NodeState()).title = pr.title
    for id in [id for id in state.prs if id not in plan.prs and state.prs[id].head is None]:
        del state.prs[id]  # dropped from the plan before any work was done
    return state


class Store:
    def __init__(self, target: Target, plan: Plan) -> None:
        self.state = load_state(target, plan)
        self.records = {id: self.state.prs[id] for id in plan.prs}
        self._target = target
        self._fragments = {id: record_text(id, record) for id, record in self.state.prs.items()}
        self._changes, self._saved = 1, 0
        self._writing = asyncio.Lock()

    def put(self, id: str, record: NodeState) -> None:
        self.state.prs[id] = self.records[id] = record
        self._fragments[id] = record_text(id, record)
        self._changes += 1

    async def owe_completion(self, pending_hooks: bool) -> None:
        self.state.completion_owed = pending_hooks
        self._changes += 1
        await self.save()

    async def save(self) -> None:
        """Returns once every change so far is on disk. PRs that ask together share one write."""
        await asyncio.shield(self._save(self._changes))

    async def _save(self, wanted: int) -> None:
        async with self._writing:
            if self._saved < wanted:
                writing = self._changes
                self._total_up()
                await asyncio.to_thread(self._write, state_text(self.state, self._fragments))
                self._saved = writing

    def _total_up(self) -> None:
        state, records = self.state, self.state.prs.values()
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        state.revision += 1
        state.status = plan_status(self.records.values())
        state.started_at = state.started_at or now
        state.completed_at = None if state.status == "in_progress" else state.completed_at or now
        costs = [record.cost_usd for record in records if record.cost_usd is not None]
        state.cost_usd = round(sum(costs), 6) if costs else None
        state.unpriced_jobs = sum(record.unpriced_jobs for record in records)
        state.tokens = sum(record.tokens for record in records)

    def _write(self, text: str) -> None:
        if visible := self._target.visible_state_file:
            write_atomically(visible, text)
        write_atomically(self._target.own_state_file, text)
