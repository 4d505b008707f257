"""A playbook as a workflow. Its nodes are tasks; only a `create-pr` task is a PR."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from autopilot.core.graph import ancestors
from autopilot.core.lifecycle import Policy
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import Node, Pr, Spec, WorkGraph
from autopilot.core.scheduling import Records
from autopilot.core.state import NodeState
from autopilot.core.text import fenced, one_line
from autopilot.engine.context import RunContext
from autopilot.engine.project import Project
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import StepFunction
from autopilot.playbooks import lifecycle
from autopilot.playbooks.branch import RunBranch
from autopilot.playbooks.identity import PREFIX, PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.model import CREATE_PR
from autopilot.playbooks.order import TaskOrder
from autopilot.playbooks.rendering import RenderedTask
from autopilot.playbooks.task_steps import STEPS
from autopilot.runs.store import Store
from autopilot.storage.stored_json import read_stored, write_stored

_MAX_SPEC_PART = 3000


class PlaybookWorkflow:
    steps: Mapping[str, StepFunction] = STEPS

    def __init__(
        self, run: PlaybookRun, config: PlaybookRunConfig, project: Project, store: Store
    ) -> None:
        playbook = config.playbook
        self.run, self.config, self.tasks = run, config, playbook.by_name
        self.records, self._store = store.records, store
        self._order = TaskOrder(playbook, self.records)
        self._nodes = {name: self._node(name) for name in self.tasks}
        self._policies = {
            name: Policy.of(node, project.settings, hosted=project.hosted)
            for name, node in self._nodes.items()
        }
        key = run.name.removeprefix(PREFIX)
        self.graph = WorkGraph(name=playbook.name, key=key, nodes=self._nodes, hooks=playbook.hooks)

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[str]:
        names = self._order.ready(records, started, slots)
        # A PR's spec tells what the earlier tasks did, which is known only now.
        self._nodes.update({name: self._node(name) for name in names})
        return names

    def stack_parent(self, id: str) -> str | None:
        return None

    def next_step(self, id: str, record: NodeState) -> str | None:
        criteria = self._nodes[id].criteria
        return lifecycle.next_step(record, self.tasks[id], criteria, self._policies[id])

    def apply(self, id: str, outcomes: Sequence[Outcome], now: float) -> NodeState:
        return lifecycle.apply(self.records, outcomes, self.tasks[id], self._policies[id], now)

    def consequences(self) -> Iterable[tuple[str, Outcome]]:
        return self._order.propagate_skips()

    def control_error(self, action: str, id: str) -> str | None:
        return self._order.control_error(action, id)

    async def has_more_to_do(self, ctx: StepContext) -> bool:
        return False

    def save(self) -> None:
        stored = read_stored(self.run.config_file, PlaybookRunConfig)
        if not stored or stored.model_dump() != self.config.model_dump():  # runs sort by its mtime
            write_stored(self.run.config_file, self.config)

    def finish(self, ctx: RunContext) -> None:
        """Its work stays on its branch."""

    def branch(self, ctx: StepContext) -> RunBranch:
        return RunBranch(ctx, self.run, self.config.start)

    def rendered(self, name: str) -> RenderedTask:
        return RenderedTask(self.tasks[name], self.config.variables)

    def outputs_before(self, name: str) -> dict[str, str]:
        """Of the tasks that it depends on. A fallback's goes under the failed task's name."""
        earlier = ancestors(self.config.playbook.tasks, name)
        found = {n: self.records[self._order.replacement(n)] for n in self.tasks if n in earlier}
        return {n: r.output for n, r in found.items() if r.output and r.status == "merged"}

    def _node(self, name: str) -> Node:
        task, rendered = self.tasks[name], self.rendered(name)
        title = one_line(rendered.prompt.strip().partition("\n")[0].lstrip("# "), 72) or name
        criteria, needs = tuple(rendered.criteria), task.depends_on
        if task.run_by != CREATE_PR:
            branch = f"{self.run.branch}.{name}"  # only if its work is handed to a person
            return Node(
                name, branch, title, criteria=criteria, depends_on=needs, subagent=task.subagent
            )
        # Runs are numbered on one machine, so the number alone would not do on a forge.
        branch = f"autopilot/{self.config.playbook.name}-{self._store.state.run_id}-{name}"
        return Pr(name, branch, title, self._pr_spec(name), "", criteria=criteria, depends_on=needs)

    def _pr_spec(self, name: str) -> Spec:
        """It is all that a reviewer knows of what was wanted."""
        playbook = self.config.playbook
        parts = [
            self.rendered(name).prompt.strip(),
            f"This is the work of the playbook {playbook.name}: {playbook.description.strip()}",
        ]
        if self.config.issue_text:
            parts += ["## The issue", fenced(self.config.issue_text)]
        for other in self.tasks:
            record = self._store.state.prs.get(other)
            if other != name and record and record.status == "merged":
                parts += [f"## {other}", fenced(self.rendered(other).prompt[:_MAX_SPEC_PART])]
                if record.output:
                    parts += ["Its output:", fenced(record.output[:_MAX_SPEC_PART])]
        return Spec("\n\n".join(parts))
