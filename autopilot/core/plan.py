"""What a run works through: a graph of nodes. In a plan each is a PR, with its spec read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace

from pydantic import PositiveInt

from autopilot.core.base import Deadline, Size, Strict
from autopilot.core.criteria import Criterion
from autopilot.core.hooks import Hooks
from autopilot.core.shared_files import without_shared

TRAILER = "Autopilot-PR"
# Ids that a plan with requirements keeps for itself.
PLAN_NODE = "plan"  # among its PRs: the node that takes the steps of acceptance and amendment
WHOLE_TODO = "todo"  # among its requirements: the source todo as a whole


class Bound(Strict):
    max_attempts: PositiveInt | None = None
    max_wall_seconds: Deadline | None = None


class Requirement(Strict, str_strip_whitespace=True):
    """One thing that the todo asks for, as behaviour that can be observed."""

    id: str
    text: str
    check: str | None = None  # a command line that exits 0 on the base once it holds


class Adoption(Strict):
    """Somebody's open PR, which is worked on in place of opening one."""

    number: PositiveInt
    target: str  # the branch that it merges into, which is the run's base
    merge: bool = False  # otherwise the run ends once it is ready


@dataclass(frozen=True)
class Spec:
    """A Markdown spec, and what was read from it."""

    text: str
    title: str = ""
    reads: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None  # None: it does not say
    criteria: tuple[Criterion, ...] = ()
    series: tuple[str, ...] = ()  # see `Pr`


@dataclass(frozen=True)
class Node:
    """A unit of work: a PR, or a playbook's task."""

    id: str
    branch: str
    title: str
    _: KW_ONLY
    criteria: tuple[Criterion, ...] = ()
    depends_on: tuple[str, ...] = ()
    subagent: str | None = None
    bound: Bound = field(default_factory=Bound)
    adopt: Adoption | None = None

    @property
    def stays_open(self) -> bool:
        """It is made ready, and merging it is left to people."""
        return self.adopt is not None and not self.adopt.merge


@dataclass(frozen=True)
class Pr(Node):
    spec: Spec
    spec_file: str  # relative to the plan folder
    files: tuple[str, ...] | None = None  # the plan's list, else the spec's; None claims all
    type: str = "code"
    size: Size | None = None
    select: tuple[str, ...] = ()
    gate: str | None = None
    covers: tuple[str, ...] = ()  # requirements
    series: tuple[str, ...] = ()  # patterns for the numbered files among which it takes a number


def for_ordering(prs: Iterable[Pr], shared: Collection[str]) -> list[Pr]:
    """Each with the files by which it keeps others from running beside it."""

    def ordered(pr: Pr) -> Pr:
        if pr.files is None or not (shared or pr.series):
            return pr
        return replace(pr, files=without_shared((*pr.files, *pr.series), shared))

    return [ordered(pr) for pr in prs]


@dataclass(frozen=True, kw_only=True)
class WorkGraph:
    """The nodes of a run, and what holds for all of them."""

    name: str
    key: str  # a plan's folder name; for a lone spec, that and the file's stem, joined by a dot
    nodes: Mapping[str, Node]  # in the file's order
    todo_text: str = ""
    hooks: Hooks = field(default_factory=dict)
    budget_usd: float | None = None  # overrides limits.budget_usd
    manual_merge: bool = False

    def trailer(self, id: str) -> str:
        """The line by which a node's commits are recognised when all state is gone."""
        return f"{TRAILER}: {self.key}/{id}"


@dataclass(frozen=True, kw_only=True)
class Plan(WorkGraph):
    nodes: Mapping[str, Pr]
    source_todo: str | None = None  # as written
    issue: int | None = None  # the forge's issue that it delivers
    requirements: tuple[Requirement, ...] = ()
    notes: tuple[str, ...] = ()  # the owner's, which outrank the todo
    # The checkout's `shared` paths, for showing the order. A run goes by its own settings.
    shared: tuple[str, ...] = field(default=(), compare=False)

    @property
    def prs(self) -> Mapping[str, Pr]:
        return self.nodes

    @property
    def prs_for_ordering(self) -> list[Pr]:
        return for_ordering(self.nodes.values(), self.shared)

    @property
    def adoption(self) -> Adoption | None:
        """A plan that adopts a PR has no other."""
        return next((pr.adopt for pr in self.nodes.values() if pr.adopt), None)

    def covering(self, requirement: str) -> list[str]:
        return [pr.id for pr in self.nodes.values() if requirement in pr.covers]
