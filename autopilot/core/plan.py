"""A plan, with its specs read."""

from dataclasses import dataclass, field

from pydantic import PositiveInt

from autopilot.core.base import Deadline, Size, Strict
from autopilot.core.criteria import Criterion
from autopilot.core.hooks import Hooks

TRAILER = "Autopilot-PR"


class Bound(Strict):
    max_attempts: PositiveInt | None = None
    max_wall_seconds: Deadline | None = None


@dataclass(frozen=True)
class Spec:
    """A Markdown spec, and what was read from it."""

    text: str
    title: str = ""
    reads: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None  # None: it does not say
    criteria: tuple[Criterion, ...] = ()


@dataclass(frozen=True)
class Pr:
    id: str
    branch: str
    title: str
    spec: Spec
    spec_file: str  # relative to the plan folder
    files: tuple[str, ...] | None = None  # the plan's list, else the spec's; None claims all
    criteria: tuple[Criterion, ...] = ()  # the spec's bullets, then the `verification` list
    depends_on: tuple[str, ...] = ()
    type: str = "code"
    subagent: str | None = None
    size: Size | None = None
    select: tuple[str, ...] = ()
    gate: str | None = None
    bound: Bound = field(default_factory=Bound)


@dataclass(frozen=True)
class Plan:
    name: str
    key: str  # the folder's name; for a lone spec, that and the file's stem, joined by a dot
    prs: dict[str, Pr]  # in the file's order
    source_todo: str | None = None  # as written
    todo_text: str = ""
    hooks: Hooks = field(default_factory=dict)
    budget_usd: float | None = None  # overrides limits.budget_usd

    def trailer(self, pr_id: str) -> str:
        """The line by which a PR's commits are recognised when all state is gone."""
        return f"{TRAILER}: {self.key}/{pr_id}"
