"""Listens to a run, and fires the hooks of each event.

Pending events are kept in state.json, in the same write as the change that caused them. So a crash
loses no event, and a fresh clone or a hook that is added later repeats none.
"""

from autopilot.core.base import Sha
from autopilot.core.hooks import HookEvent
from autopilot.core.plan import Node, WorkGraph
from autopilot.core.state import NodeState
from autopilot.core.stops import Halt, Stop
from autopilot.engine.context import RunContext
from autopilot.hooks.events import events_of, graph_facts, node_facts
from autopilot.hooks.runner import HookRunner, StartPlaybook
from autopilot.runs.store import Store


class HookListener(HookRunner):
    def __init__(
        self, ctx: RunContext, graph: WorkGraph, start_playbook: StartPlaybook, store: Store
    ) -> None:
        super().__init__(ctx, graph, start_playbook)
        self._store, self._records = store, store.records

    @property
    def guards_merges(self) -> bool:
        return "before_merge" in self.declared

    def on_graph(self, graph: WorkGraph) -> None:
        self.graph = graph
        # The saved status knows nothing of PRs that have been added since.
        grown = any(self._records[id].status == "pending" for id in graph.nodes)
        if (grown or self._store.state.status != "done") and "after_complete" in self.declared:
            self._store.set_completion_owed(True)

    async def on_start(self) -> Stop | None:
        self.resume()
        begun = any(record.head or record.status == "merged" for record in self._records.values())
        if begun or "before_start" not in self.declared:
            return None
        facts = graph_facts(self.graph, self._records)
        try:
            await self.fire(HookEvent(name="before_start", facts=facts))
        except Halt as halt:
            if halt.stop.kind == "blocked":
                facts["error"] = halt.stop.reason
                await self.fire(HookEvent(name="on_error", key="before_start", facts=facts))
            return halt.stop
        return None

    def on_transition(self, id: str, before: NodeState, after: NodeState) -> None:
        if declared := self.declared:
            events = events_of(
                self.graph.nodes.get(id) or Node(id, "", self.graph.name), before, after
            )
            after.pending_hooks += [event for event in events if event.name in declared]

    async def between_steps(self, id: str) -> None:
        while pending := self._records[id].pending_hooks:
            await self.fire(pending[0])
            record = self._records[id]
            rest = record.pending_hooks[1:]
            self._store.put(id, record.model_copy(update={"pending_hooks": rest}))
            await self._store.save()

    async def before_merge(self, id: str, tree: Sha, onto: Sha) -> None:
        """The event is keyed by the tree, so a merge of any other tree fires it again."""
        record = self._records[id]
        facts = node_facts(self.graph.nodes[id], record) | {"tree": tree, "onto": onto}
        event = HookEvent(name="before_merge", node=id, key=tree, facts=facts)
        await self.fire(event, step=str(record.seq))

    async def on_end(self) -> None:
        if self._store.state.status == "done" and self._store.state.completion_owed:
            facts = graph_facts(self.graph, self._records)
            key = " ".join(sorted(self.graph.nodes))  # so that it fires again if PRs are added
            await self.fire(HookEvent(name="after_complete", key=key, facts=facts))
            self._store.set_completion_owed(False)
            await self._store.save()
        await self.finish()
