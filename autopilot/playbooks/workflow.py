"""A playbook on the engine's board: the same run as a plan's, under other rules."""

import time
from collections.abc import Collection, Iterable, Sequence

from autopilot.core.graph import ancestors
from autopilot.core.hooks import HookEvent
from autopilot.core.lifecycle import Step
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import Plan, Pr
from autopilot.core.scheduling import Records, StartOrder
from autopilot.core.state import NodeState
from autopilot.engine.context import Workshop
from autopilot.engine.run_state import Board
from autopilot.playbooks import lifecycle
from autopilot.playbooks.as_plan import pull_request
from autopilot.playbooks.model import CREATE_PR
from autopilot.playbooks.order import TaskOrder
from autopilot.playbooks.rendering import RenderedTask
from autopilot.playbooks.run_config import DONE, PlaybookRunConfig
from autopilot.runs.identity import Target
from autopilot.runs.store import Store


class TaskBoard(Board):
    def __init__(
        self, target: Target, plan: Plan, store: Store, shop: Workshop, *, setup: PlaybookRunConfig
    ) -> None:
        super().__init__(target, plan, store, shop)
        self.setup, self.tasks = setup, setup.playbook.by_name
        self.order = TaskOrder(setup.playbook, self.records)
        for name in self.tasks:
            self.briefed(name)

    def filled(self, name: str) -> RenderedTask:
        return RenderedTask(self.tasks[name], self.setup.variables)

    def outputs_before(self, name: str) -> dict[str, str]:
        """What the tasks that lead up to it said. A fallback speaks under the failed one's name."""
        earlier = ancestors(self.setup.playbook.tasks, name)
        said = {n: self.records[self.order.stand_in(n)] for n in self.tasks if n in earlier}
        return {n: r.output for n, r in said.items() if r.output and r.status == "merged"}

    def briefed(self, name: str) -> Pr:
        """A PR's spec tells what the earlier tasks did, which is known only once they are done."""
        if self.tasks[name].performer == CREATE_PR:
            done = [n for n, record in self.records.items() if record.status == "merged"]
            outputs = {n: self.records[n].output for n in done if n != name}
            run_id = self.store.state.run_id or ""
            self.plan.prs[name] = pull_request(self.plan.prs[name], self.setup, outputs, run_id)
        return self.plan.prs[name]

    def next_step(self, id: str, record: NodeState | None = None) -> Step | None:
        record, criteria = record or self.records[id], self.plan.prs[id].criteria
        return lifecycle.next_step(record, self.tasks[id], criteria, self.policies[id])

    def after(self, id: str, outcomes: Sequence[Outcome]) -> NodeState:
        task, policy = self.tasks[id], self.policies[id]
        return lifecycle.apply(self.records, outcomes, task, policy, time.time())

    def schedule(self, *, waves: bool, stack: bool) -> StartOrder:
        return _AsSoonAsReady(self)

    def propagate_skips(self) -> Iterable[tuple[str, Outcome]]:
        return self.order.propagate_skips()

    def control_error(self, action: str, id: str) -> str | None:
        return self.order.control_error(action, id)

    def milestones(self, id: str, before: NodeState, record: NodeState) -> list[HookEvent]:
        reached = super().milestones(id, before, record)
        return [each for each in reached if record.number or each.event != "pr_merged"]

    def success(self, record: NodeState) -> str:
        return super().success(record) if record.number else DONE


class _AsSoonAsReady(StartOrder):
    def __init__(self, board: TaskBoard) -> None:
        super().__init__(board.plan)
        self._board = board

    def starting(self, records: Records, begun: Collection[str], slots: int) -> list[Pr]:
        return [
            self._board.briefed(name) for name in self._board.order.starting(records, begun, slots)
        ]
