"""What the engine is handed: a workflow to run, a watcher of its files, and a listener to tell."""

from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Mapping,
    Sequence,
)
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from autopilot.core.base import Sha
from autopilot.core.delivery import Amendment, ProposedAmendment
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import WorkGraph
from autopilot.core.scheduling import Records
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop

if TYPE_CHECKING:
    from autopilot.engine.context import RunContext
    from autopilot.engine.step_context import StepContext

StepFunction = Callable[["StepContext"], Awaitable[list[Outcome]]]


class Workflow(Protocol):
    """The rules of a plan or a playbook. The engine keeps no copy of the graph: see `swap`."""

    graph: WorkGraph
    steps: Mapping[str, StepFunction]

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[str]:
        """The nodes to start now."""

    def stack_parent(self, id: str) -> str | None:
        """The unmerged PR that this one may start on."""

    def next_step(self, id: str, record: NodeState) -> str | None: ...

    def apply(self, id: str, outcomes: Sequence[Outcome], now: float) -> NodeState: ...

    def consequences(self) -> Iterable[tuple[str, Outcome]]:
        """What follows for one node from the others, such as a skip from a blocked dependency."""

    def control_error(self, action: str, id: str) -> str | None:
        """Why a `retry` or `skip` of this node makes no sense now."""

    async def has_more_to_do(self, ctx: "StepContext") -> bool:
        """A last look at the world, before a run that has nothing left to do ends."""

    def save(self) -> None:
        """Keeps its definition in the run's folder, for a restart from another branch."""

    def finish(self, ctx: "RunContext") -> None:
        """Called when a run ends with everything done."""


@dataclass(frozen=True)
class GraphChange:
    """Another graph for a run to go on under."""

    workflow: Workflow
    outcomes: Mapping[str, Sequence[Outcome]]  # for the nodes that it disturbs
    amendment: Amendment | None = None  # for the report


class Watcher(Protocol):
    """Follows the files that a graph came from. Apply each change before the next."""

    @property
    def holds(self) -> bool:
        """Whether the graph is in doubt, as of the last look. Nothing starts or merges then."""

    def look(self) -> None: ...

    def changes(self) -> AsyncIterator[GraphChange]: ...

    def amend(self, proposal: ProposedAmendment) -> AsyncIterator[GraphChange]:
        """Raises BadInput to refuse it."""

    async def close(self) -> None: ...


class RunListener(Protocol):
    """Told of a run's transitions. It may hold up the start or a merge."""

    @property
    def busy(self) -> bool:
        """Whether it still needs this process."""

    @property
    def guards_merges(self) -> bool: ...

    def on_graph(self, graph: WorkGraph) -> None: ...

    async def on_start(self) -> Stop | None:
        """Returns what keeps the run from starting, if anything does."""

    def on_transition(self, id: str, before: NodeState, after: NodeState) -> None:
        """Before `after` is saved, so that what it notes there is part of the same write."""

    async def between_steps(self, id: str) -> None: ...

    async def before_merge(self, id: str, tree: Sha, onto: Sha) -> None:
        """Raises Halt to hold the merge."""

    def poll(self) -> None: ...

    async def on_end(self) -> None: ...

    async def close(self, *, stop_jobs: bool) -> None: ...
