"""What the planner is asked."""

from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.core.problems import BadInput
from autopilot.core.text import counted
from autopilot.plans.planning.checks import MAX_PROPOSED_PRS
from autopilot.plans.planning.proposal import Proposal
from autopilot.plans.todo import read_todo


@dataclass(frozen=True)
class DesignContext:
    """What the checkout shows of the work in hand. A design starts from it."""

    goal: str
    status: str  # of the uncommitted changes
    diff: str


@dataclass(frozen=True)
class PlanRequest:
    title: str  # names the plan, if the planner does not
    todo: str = ""
    source_todo: str | None = None  # relative to the checkout; None if it is elsewhere
    count: int | None = None  # of PRs
    notes: tuple[str, ...] = ()  # from the user, oldest first
    earlier: Proposal | None = None  # what is to be revised
    seed: DesignContext | None = None  # only for a design

    def revised(self, earlier: Proposal, note: str) -> "PlanRequest":
        """Unless they answer questions, the words may ask for another split: no count binds."""
        count = self.count if earlier.questions else None
        return replace(self, earlier=earlier, notes=(*self.notes, note), count=count)

    def split(self, earlier: Proposal, count: int) -> "PlanRequest":
        note = f"Make it {counted(count, 'PR')}."
        return replace(self, earlier=earlier, notes=(*self.notes, note), count=count)


def todo_request(
    checkout: Path, path: Path, *, count: int | None = None, note: str = ""
) -> PlanRequest:
    """`path` is absolute, or relative to the checkout."""
    if count is not None and not 1 <= count <= MAX_PROPOSED_PRS:
        raise BadInput(f"a plan cannot have {count} PRs. Ask for 1 to {MAX_PROPOSED_PRS}")
    path, checkout = (checkout / path).resolve(), checkout.resolve()
    todo = read_todo(path)
    source = str(path.relative_to(checkout)) if path.is_relative_to(checkout) else None
    return PlanRequest(todo.title, todo.text, source, count, (note,) if note.strip() else ())
