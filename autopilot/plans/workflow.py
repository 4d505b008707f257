"""A plan as a workflow: each PR goes through the pipeline, and then the todo moves to done/."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from autopilot.core import lifecycle, scheduling, transitions
from autopilot.core.lifecycle import Policy
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import Plan, WorkGraph
from autopilot.core.scheduling import Records, StartOrder
from autopilot.core.state import NodeState
from autopilot.engine.context import RunContext
from autopilot.engine.project import Project
from autopilot.engine.workflow import StepFunction
from autopilot.pipeline.steps import STEPS
from autopilot.plans.loading import save_own_copy
from autopilot.plans.todo import DONE, finish_todo
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions
from autopilot.runs.store import Store


class PlanWorkflow:
    steps: Mapping[str, StepFunction] = STEPS

    def __init__(
        self, run: RunRef, plan: Plan, project: Project, store: Store, options: RunOptions
    ) -> None:
        self.graph: WorkGraph = plan
        self._run, self._plan, self._store, self._records = run, plan, store, store.records
        stack = (options.stack or project.settings.stack) and not options.waves
        self._order = StartOrder(plan, waves=options.waves, stack=stack)
        self._policies = {
            id: Policy.of(pr, project.settings, hosted=project.hosted)
            for id, pr in plan.prs.items()
        }

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[str]:
        return [pr.id for pr in self._order.ready(records, started, slots)]

    def stack_parent(self, id: str) -> str | None:
        return self._order.stack_parent(self._plan.prs[id], self._records)

    def next_step(self, id: str, record: NodeState) -> str | None:
        parent = self._store.state.prs.get(record.stacked_on or "")
        return lifecycle.next_step(record, self._policies[id], parent)

    def apply(self, id: str, outcomes: Sequence[Outcome], now: float) -> NodeState:
        return transitions.apply(self._records[id], outcomes, self._policies[id], now)

    def propagate_skips(self) -> Iterable[tuple[str, Outcome]]:
        return scheduling.propagate_skips(self._plan, self._records)

    def control_error(self, action: str, id: str) -> str | None:
        return scheduling.control_error(self._plan, self._records, action, id)

    def save(self) -> None:
        save_own_copy(self._run)

    def finish(self, ctx: RunContext) -> None:
        source, checkout = self._plan.source_todo, ctx.repo.checkout
        todo = (checkout / (source or "")).resolve()
        # One in the plan's folder is part of the plan, and one elsewhere is not ours to move.
        ours = todo.is_relative_to(checkout) and not todo.is_relative_to(self._run.path)
        marker = self._run.folder / "todo-finished"  # a later todo of the same name is another todo
        if not source or not ours or todo.parent.name == DONE or marker.exists():
            return
        lines = [
            " ".join(filter(None, (f"#{r.number}" if r.number else id, r.title, r.url)))
            for id, r in self._records.items()
        ]
        if moved := finish_todo(todo, lines):
            marker.touch()
            ctx.journal.write("", "note", f"moved the todo to {moved.relative_to(checkout)}")
