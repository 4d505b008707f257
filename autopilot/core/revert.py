"""A revert: the merged PRs that it takes back, and what follows from it for their plan."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from autopilot.core import outcomes as o
from autopilot.core.acceptance import text_digest
from autopilot.core.base import Sha, Stored
from autopilot.core.delivery import Reverted
from autopilot.core.plan import PLAN_NODE, TRAILER, Plan
from autopilot.core.scheduling import Records
from autopilot.core.state import NodeState

REVERT_PR = "revert"  # the id of the one PR in a revert's run
REVERT_TRAILER = re.compile(rf"^{TRAILER}: revert-[0-9a-f]{{8}}/{REVERT_PR}\s*$", re.MULTILINE)


class Undo(Stored):
    """One merged PR, and the change that it made."""

    id: str
    title: str
    number: int | None = None
    landed: Sha
    before: Sha | None = None  # with `after`, its change; None if that has left the base already
    after: Sha | None = None
    commits: list[Sha] = Field(default_factory=list)  # on the base, the newest first

    @property
    def name(self) -> str:
        return f"{self.id} #{self.number}" if self.number else self.id

    @property
    def change(self) -> tuple[Sha, Sha] | None:
        return (self.before, self.after) if self.before and self.after else None

    def is_of(self, record: NodeState) -> bool:
        """Not if the PR has been done again since."""
        return self.landed == record.landed or bool(self.number and self.number == record.number)


class Revert(Stored):
    """revert.json, in the plan folder that is written for a revert."""

    version: Literal[1] = 1
    plan: str  # the name of the run whose PRs these are
    prs: list[Undo]  # in the order in which they are undone: the newest first
    reverted: dict[str, Reverted] | None = None  # once it has landed: those that are gone, by id

    @property
    def changes(self) -> list[tuple[Sha, Sha]]:
        return [pr.change for pr in self.prs if pr.change]


def name_of(plan: Plan, prs: list[Undo]) -> str:
    """The same for the same work in any clone, so that its branch and its PR are found again."""
    digest = text_digest(repr((plan.key, sorted((pr.id, pr.landed) for pr in prs))))
    return f"revert-{digest[:8]}"


def consequences(
    plan: Plan, records: Records, reverts: Mapping[str, Revert]
) -> Iterator[tuple[str, o.Outcome]]:
    """`reverts` are those of the plan that nobody has called off, by name."""
    under_way: dict[str, str] = {}
    landed: dict[str, Reverted] = {}
    for name, revert in reverts.items():
        for pr in revert.prs:
            record = records.get(pr.id)
            if not (record and (record.reverting == name or pr.is_of(record))):
                continue
            if revert.reverted is None:
                under_way[pr.id] = name
            elif pr.id in revert.reverted:
                landed[pr.id] = revert.reverted[pr.id]
    if landed and plan.requirements:  # first, or a kill could leave the requirements met
        if acceptance := records[PLAN_NODE].acceptance:
            yield PLAN_NODE, o.Assessed(acceptance.model_copy(update={"plan_digest": ""}))
        yield PLAN_NODE, o.Amended("a revert")
    for id, pr_of_plan in plan.prs.items():
        if id in landed:
            together = reverts[landed[id].run].reverted or {}
            dependency = next((each for each in pr_of_plan.depends_on if each in together), None)
            yield id, o.TakenBack(landed[id], dependency)
        elif records[id].reverting != under_way.get(id):
            yield id, o.Reverting(under_way.get(id))
