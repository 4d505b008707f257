"""A run's state, and its files. The run that holds the lock is their only writer.

A small state is written whole at each change. A large one would then cost the square of its size,
so changes to its PRs are appended to a log, and state.json catches up now and then.
"""

import asyncio
import secrets
import time
from datetime import datetime

from autopilot.core.acceptance import is_delivered, plan_digest, standing, unjudged
from autopilot.core.delivery import Amendment, ProposedAmendment, RequirementState
from autopilot.core.old_patch_ids import distrust_old_match
from autopilot.core.plan import PLAN_NODE, WHOLE_TODO, Plan, WorkGraph
from autopilot.core.scheduling import plan_status
from autopilot.core.state import NodeState, PlanStatus
from autopilot.core.state_merge import merge_states
from autopilot.runs.identity import RunRef
from autopilot.runs.state_changes import append_changes, changes_line
from autopilot.runs.state_file import record_text, state_text
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.stored_json import set_aside

_SMALL = 64_000  # characters of state.json
_LOG_SHARE = 0.5  # of that file's size, at which the log is worked into it
_REFRESH_RATE = 50_000  # characters a second: a state.json of 1 MB is at most 20 s behind


class Store:
    def __init__(self, run: RunRef) -> None:
        """With the user's edits worked in. It has no `records` until it tracks a graph."""
        visible, own, self._damage = run.saved_states()
        self.state = merge_states(visible, own)
        self.state.run_id = self.state.run_id or secrets.token_hex(4)
        self.records: dict[str, NodeState] = {}  # of the graph's nodes, in its order
        self._run = run
        self._fragments: dict[str, str] = {}
        self._requirements: dict[str, RequirementState] = {}  # of the plan, before any verdict
        self._digest = ""  # of the plan, as a verdict names it
        self._changes = self._saved = 0
        self._writing = asyncio.Lock()
        self._unsaved: set[str] | None = None  # the PRs that changed; None if more than PRs did
        self._size = self._logged = 0  # of state.json, and of the log since it was written
        self._written_at = 0.0

    def track(self, graph: WorkGraph) -> None:
        """Gives each node a record. That of a dropped node stays only if it has a history."""
        state = self.state
        state.name, state.plan_dir = graph.name, self._run.name
        state.prs = {
            id: record
            for id, record in state.prs.items()
            if id in graph.nodes or _has_history(record)
        }
        self.records.clear()
        for id, node in graph.nodes.items():
            self.records[id] = state.prs.setdefault(id, NodeState())
            self.records[id].title, self.records[id].dropped = node.title, False
            distrust_old_match(self.records[id])
        self._requirements, self._digest = {}, ""
        if isinstance(graph, Plan) and graph.requirements:
            self._requirements, self._digest = unjudged(graph), plan_digest(graph)
            state.plan = self.records[PLAN_NODE] = state.plan or NodeState()
        self._fragments = {id: record_text(id, record) for id, record in state.prs.items()}
        self._changed()

    def put(self, id: str, record: NodeState) -> None:
        self.records[id] = record
        if id == PLAN_NODE and self._requirements:
            self.state.plan = record
            self._changed()
        else:
            self.state.prs[id], self._fragments[id] = record, record_text(id, record)
            self._changed(id)

    def set_completion_owed(self, owed: bool) -> None:
        self.state.completion_owed = owed
        self._changed()

    def set_invalid_edit(self, errors: str | None) -> None:
        self.state.invalid_edit = errors
        self._changed()

    def set_pending_amendment(self, proposal: ProposedAmendment | None) -> None:
        self.state.pending_amendment = proposal
        self._changed()

    def add_amendment(self, amendment: Amendment) -> None:
        self.state.amendments.append(amendment)
        self.state.plan_findings += amendment.findings
        self._changed()

    @property
    def status(self) -> PlanStatus:
        """As it will next be saved."""
        own = self.state.plan if self._requirements else None
        status = plan_status([record for record in self.records.values() if record is not own])
        if self.state.invalid_edit:
            return "in_progress"
        if own is None or status != "done" or is_delivered(own.acceptance, self._digest):
            return status
        return "blocked" if own.status == "blocked" else "in_progress"

    @property
    def is_over(self) -> bool:
        """Whether a start would find nothing left to do."""
        prs = (record for record in self.records.values() if record is not self.state.plan)
        return self.status == "done" and all(record.cleaned for record in prs)

    async def save(self) -> None:
        """Returns once every change so far is on disk. PRs that ask together share one write."""
        await asyncio.shield(self._save(self._changes))

    async def flush(self) -> None:
        """As `save`, and state.json itself is then up to date."""
        await self.save()
        if self._logged:
            self._changed()
            await self.save()

    async def refresh(self) -> None:
        """Flushes if state.json has been behind for long enough."""
        if self._logged and time.monotonic() - self._written_at > self._size / _REFRESH_RATE:
            await self.flush()

    def _changed(self, pr: str | None = None) -> None:
        self._changes += 1
        if pr is None:
            self._unsaved = None
        elif self._unsaved is not None:
            self._unsaved.add(pr)

    async def _save(self, wanted: int) -> None:
        async with self._writing:
            if self._saved < wanted:
                writing, prs, status = self._changes, self._unsaved, self.state.status
                self._unsaved = set()
                self._total_up()
                has_room = self._size > _SMALL and self._logged < self._size * _LOG_SHARE
                try:
                    if prs and has_room and self.state.status == status:
                        await self._save_changes(prs)
                    else:
                        await self._save_whole()
                except BaseException:
                    self._unsaved = None  # nothing may follow a line that is torn
                    raise
                self._saved = writing

    async def _save_changes(self, prs: set[str]) -> None:
        line = changes_line(self.state, prs)
        await asyncio.to_thread(append_changes, self._run.state_changes_file, line)
        self._logged += len(line)

    async def _save_whole(self) -> None:
        self.state.revision += 1
        text = state_text(self.state, self._fragments)
        await asyncio.to_thread(self._write, text)
        self._size, self._logged, self._written_at = len(text), 0, time.monotonic()

    def _total_up(self) -> None:
        state, records = self.state, self.state.nodes.values()
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        state.status = self.status
        acceptance = state.plan.acceptance if state.plan and self._requirements else None
        state.requirements = standing(self._requirements, acceptance, self._digest)
        state.todo = state.requirements.pop(WHOLE_TODO, None)
        state.started_at = state.started_at or now
        state.completed_at = None if state.status == "in_progress" else state.completed_at or now
        costs = [record.cost_usd for record in records if record.cost_usd is not None]
        state.cost_usd = round(sum(costs), 6) if costs else None
        state.unpriced_jobs = sum(record.unpriced_jobs for record in records)
        state.estimated = any(record.estimated for record in records)
        state.tokens = sum(record.tokens for record in records)

    def _write(self, text: str) -> None:
        while self._damage:  # it may be a person's edit, so it is kept, outside their checkout
            file, error = self._damage.popitem()
            set_aside(file, error.problems[0].message, self._run.own_state_file)
        if visible := self._run.visible_state_file:
            write_atomically(visible, text)
        write_atomically(self._run.own_state_file, text)
        self._run.state_changes_file.unlink(missing_ok=True)


def _has_history(record: NodeState) -> bool:
    """Work, or something that a person said: the PR may yet be put back."""
    ended = record.finished and not record.dropped
    return bool(record.head or record.claimed or record.note or record.vetoed or ended)
