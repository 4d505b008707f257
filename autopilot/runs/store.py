"""A run's state, and its two files. The run that holds the lock is their only writer."""

import asyncio
import secrets
from datetime import datetime

from autopilot.core.acceptance import is_delivered, plan_digest, standing, unjudged
from autopilot.core.delivery import Amendment, ProposedAmendment, RequirementState
from autopilot.core.plan import PLAN_NODE, WHOLE_TODO, Plan, WorkGraph
from autopilot.core.scheduling import plan_status
from autopilot.core.state import NodeState, PlanStatus
from autopilot.core.state_merge import merge_states
from autopilot.runs.identity import RunRef
from autopilot.runs.state_file import record_text, state_text
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.stored_json import set_aside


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
        self._requirements, self._digest = {}, ""
        if isinstance(graph, Plan) and graph.requirements:
            self._requirements, self._digest = unjudged(graph), plan_digest(graph)
            state.plan = self.records[PLAN_NODE] = state.plan or NodeState()
        self._fragments = {id: record_text(id, record) for id, record in state.prs.items()}
        self._changes += 1

    def put(self, id: str, record: NodeState) -> None:
        self.records[id] = record
        if id == PLAN_NODE and self._requirements:
            self.state.plan = record
        else:
            self.state.prs[id], self._fragments[id] = record, record_text(id, record)
        self._changes += 1

    def set_completion_owed(self, owed: bool) -> None:
        self.state.completion_owed = owed
        self._changes += 1

    def set_invalid_edit(self, errors: str | None) -> None:
        self.state.invalid_edit = errors
        self._changes += 1

    def set_pending_amendment(self, proposal: ProposedAmendment | None) -> None:
        self.state.pending_amendment = proposal
        self._changes += 1

    def add_amendment(self, amendment: Amendment) -> None:
        self.state.amendments.append(amendment)
        self.state.plan_findings += amendment.findings
        self._changes += 1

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

    async def _save(self, wanted: int) -> None:
        async with self._writing:
            if self._saved < wanted:
                writing = self._changes
                self._total_up()
                await asyncio.to_thread(self._write, state_text(self.state, self._fragments))
                self._saved = writing

    def _total_up(self) -> None:
        state, records = self.state, self.state.nodes.values()
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        state.revision += 1
        state.status = self.status
        acceptance = state.plan.acceptance if state.plan and self._requirements else None
        state.requirements = standing(self._requirements, acceptance, self._digest)
        state.todo = state.requirements.pop(WHOLE_TODO, None)
        state.started_at = state.started_at or now
        state.completed_at = None if state.status == "in_progress" else state.completed_at or now
        costs = [record.cost_usd for record in records if record.cost_usd is not None]
        state.cost_usd = round(sum(costs), 6) if costs else None
        state.unpriced_jobs = sum(record.unpriced_jobs for record in records)
        state.tokens = sum(record.tokens for record in records)

    def _write(self, text: str) -> None:
        while self._damage:  # it may be a person's edit, so it is kept, outside their checkout
            file, error = self._damage.popitem()
            set_aside(file, error.problems[0].message, self._run.own_state_file)
        if visible := self._run.visible_state_file:
            write_atomically(visible, text)
        write_atomically(self._run.own_state_file, text)


def _has_history(record: NodeState) -> bool:
    """Work, or something that a person said: the PR may yet be put back."""
    ended = record.finished and not record.dropped
    return bool(record.head or record.claimed or record.note or record.vetoed or ended)
