"""What a repository has spent: each run's breakdown, and planning that led to no plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from autopilot.actions.status import edges, status_document
from autopilot.jobs.spending import Charge, SpendingLog
from autopilot.runs.breakdown import Breakdown, Share, breakdown_document, breakdown_of, by_role
from autopilot.runs.charges import charges_of
from autopilot.runs.report import Overview
from autopilot.storage.state_paths import RepoStateDir


def breakdown_for(overview: Overview) -> Breakdown:
    needs, hook_cost = edges(overview)[0], overview.hook_cost
    return breakdown_of(
        overview.run, overview.state, needs, hook_cost=hook_cost, running=overview.running
    )


def charges_of_no_run(home: RepoStateDir, runs: Sequence[Overview], since: float) -> list[Charge]:
    """Planning that failed or was declined, drafts of playbooks, and plans that are gone."""
    accounts = {overview.run.folder.name for overview in runs}
    return [each for each in SpendingLog(home).since(since) if each.account not in accounts]


@dataclass(frozen=True)
class Spending:
    runs: Sequence[Overview]
    other: Sequence[Charge] = ()

    @property
    def lines(self) -> list[str]:
        """Empty if the total would only repeat that of one run."""
        charges = self._charges()
        total, other = Share.of("", charges).cost, Share.of("", self.other).cost
        if not total.figure or (len(self.runs) < 2 and not self.other):
            return []
        roles = by_role(charges).values()
        parts = [f"{role.label} {role.cost.figure}" for role in roles if role.cost.figure]
        lines = [f"Total cost: {total.figure}", f"  By role: {', '.join(parts)}"]
        if self.other:
            lines.append(f"  In no plan above, such as planning that wrote none: {other.figure}")
        return lines

    @property
    def document(self) -> dict[str, Any]:
        """What `report --json` prints."""
        charges = self._charges()
        return Share.of("", charges).document | {
            "by_role": {role: share.document for role, share in by_role(charges).items()},
            "outside_plans": Share.of("", self.other).document,
            "plans": [
                status_document(overview) | breakdown_document(breakdown_for(overview))
                for overview in self.runs
            ],
        }

    def _charges(self) -> list[Charge]:
        of_runs = (charges_of(o.run, o.state, o.hook_cost, running=o.running) for o in self.runs)
        return [*(charge for charges in of_runs for charge in charges), *self.other]
