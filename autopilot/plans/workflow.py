"""A plan as a workflow: its PRs go through the pipeline, and the todo is accepted and filed."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from autopilot.core import lifecycle, plan_lifecycle, revert, scheduling, transitions
from autopilot.core.acceptance import plan_digest
from autopilot.core.lifecycle import Policy, Step
from autopilot.core.outcomes import Amended, Outcome, StartedOver
from autopilot.core.plan import PLAN_NODE, Plan, WorkGraph
from autopilot.core.scheduling import Records, StartOrder
from autopilot.core.spec_identity import spec_digest
from autopilot.core.state import NodeState
from autopilot.core.stops import Halt
from autopilot.engine.context import RunContext
from autopilot.engine.project import Project
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import StepFunction
from autopilot.git.command import GitError
from autopilot.pipeline.missing_work import mark_missing
from autopilot.pipeline.steps import STEPS
from autopilot.plans.delivery.steps import DELIVERY_STEPS
from autopilot.plans.folder import PlanFolder
from autopilot.plans.todo import DONE, finish_todo, is_ours_to_file
from autopilot.runs.identity import RunRef
from autopilot.runs.reverts import reverts_of
from autopilot.runs.run_spec import RunOptions
from autopilot.runs.store import Store

TODO_FILED = "todo-finished"  # in the run's folder. It holds the size that the todo had


class PlanWorkflow:
    steps: Mapping[str, StepFunction] = {**STEPS, **DELIVERY_STEPS}

    def __init__(
        self, run: RunRef, plan: Plan, project: Project, store: Store, options: RunOptions
    ) -> None:
        self.graph: WorkGraph = plan
        self.plan, self._digest = plan, plan_digest(plan)
        self._run, self._project, self._options = run, project, options
        self._store, self._records, self._lone = store, store.records, run.lone_spec
        settings = project.settings
        stack = (options.stack or settings.stack) and not options.waves
        self._order = StartOrder(plan, waves=options.waves, stack=stack, shared=settings.shared)
        amendable = bool(plan.requirements) and settings.amend != "never"
        self._policies = {
            id: Policy.of(pr, settings, hosted=project.hosted, amendable=amendable)
            for id, pr in plan.prs.items()
        }

    def under(self, plan: Plan) -> "PlanWorkflow":
        return PlanWorkflow(self._run, plan, self._project, self._store, self._options)

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[str]:
        ids = [pr.id for pr in self._order.ready(records, started, slots)]
        idle = self.plan.requirements and PLAN_NODE not in started
        return [*ids, PLAN_NODE] if idle and self.next_step(PLAN_NODE, records[PLAN_NODE]) else ids

    def stack_parent(self, id: str) -> str | None:
        return self._order.stack_parent(self.plan.prs[id], self._records)

    def next_step(self, id: str, record: NodeState) -> str | None:
        if id not in self._policies:
            return plan_lifecycle.next_step(record, self._records, self._digest)
        parent = self._store.state.prs.get(record.stacked_on or "")
        step = lifecycle.next_step(record, self._policies[id], parent)
        if step == Step.RESTACK and record.started_early_on:
            return step if self._has_a_place(id) else None
        if step in (Step.MERGE, Step.REPAIR) and not record.merging:
            # A repair would be asked to make up for what is missing.
            held_up = scheduling.waiting_for_missing_work(self.plan.prs.values(), self._records)
            return None if id in held_up else step
        return step

    def _has_a_place(self, id: str) -> bool:
        """On the base or on one parent's branch. A `merged` that is unconfirmed gives it none."""
        pr, records = self.plan.prs[id], self._records
        if any(records[each].claimed for each in pr.depends_on):
            return False
        return bool(self.stack_parent(id)) or not scheduling.unmerged(pr, records)

    def apply(self, id: str, outcomes: Sequence[Outcome], now: float) -> NodeState:
        record, limits = self._records[id], self._project.settings.limits
        if id not in self._policies:
            policy = Policy(retries=limits.retries, max_wait=limits.max_wait)
            return plan_lifecycle.apply(record, outcomes, policy, self._digest, now)
        after = transitions.apply(record, outcomes, self._policies[id], now)
        if any(isinstance(outcome, Amended) for outcome in outcomes):
            after.spec_digest = None  # this may still be the workflow of the old plan
        elif (after.head or after.landed) and not after.spec_digest:
            after.spec_digest = spec_digest(self.plan.prs[id])
        return after

    def consequences(self) -> Iterable[tuple[str, Outcome]]:
        own = self._records[PLAN_NODE] if self.plan.requirements else None
        state, settings = self._store.state, self._project.settings
        yield from revert.consequences(self.plan, self._records, reverts_of(self._run))
        yield from scheduling.propagate_skips(self.plan, self._records)
        for id, record in self._records.items() if self._lone else ():
            if record.cleaned and record.behind:  # a person merged what its file held before
                yield id, StartedOver()
        yield from plan_lifecycle.consequences(own, self._records, state, settings, self._digest)

    def control_error(self, action: str, id: str) -> str | None:
        if id == PLAN_NODE and self.plan.requirements:
            return plan_lifecycle.control_error(self._records, action, self._digest)
        if (
            action == "retry"
            and self.plan.adoption
            and any(r.reverted for r in self._records.values())
        ):
            return "an adopted PR cannot merge twice. Open a new PR, and adopt that"
        return scheduling.control_error(self.plan, self._records, action, id)

    async def has_more_to_do(self, ctx: StepContext) -> bool:
        try:
            return await mark_missing(ctx)
        except (Halt, GitError) as error:
            ctx.journal.write("", "note", f"what has merged could not be looked at again: {error}")
            return False

    def save(self) -> None:
        PlanFolder(self._run, self._project).begin_copy()

    def finish(self, ctx: RunContext) -> None:
        source, checkout = self.plan.source_todo, ctx.repo.checkout
        todo = (checkout / (source or "")).resolve()
        # One in the plan's folder is part of the plan, and one elsewhere is not ours to move.
        ours = todo.is_relative_to(checkout) and not todo.is_relative_to(self._run.path)
        marker = self._run.folder / TODO_FILED  # a later todo of the same name is another todo
        if not source or not ours or todo.parent.name == DONE or marker.exists():
            return
        if todo.is_file() and not is_ours_to_file(todo, checkout):
            ctx.journal.write("", "note", f"{source} stays as it is, since another tool may use it")
            return
        lines = [
            " ".join(filter(None, (f"#{r.number}" if r.number else id, r.title, r.url)))
            for id, r in self._records.items()
            if id in self.plan.prs
        ]
        size = todo.stat().st_size if todo.is_file() else 0
        if moved := finish_todo(todo, lines):
            marker.write_text(str(size))
            ctx.journal.write("", "note", f"moved the todo to {moved.relative_to(checkout)}")
