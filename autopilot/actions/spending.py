"""What a repository has spent: each run's breakdown, and planning that led to no plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from autopilot.actions.status import edges, status_document
from autopilot.jobs.spending import Charge, SpendingLog
from autopilot.runs.breakdown import (
    Breakdown,
    Share,
    breakdown_document,
    breakdown_lines,
    breakdown_of,
    by_role,
)
from autopilot.runs.report import Overview, report_lines
from autopilot.storage.state_paths import RepoStateDir


def _breakdown(overview: Overview) -> Breakdown:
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
        charges = self._charges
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
        charges = self._charges
        return Share.of("", charges).document | {
            "by_role": {role: share.document for role, share in by_role(charges).items()},
            "outside_plans": Share.of("", self.other).document,
            "plans": [
                status_document(each) | breakdown_document(self._breakdowns[each.run.folder])
                for each in self.runs
            ],
        }

    def report_of(self, overview: Overview) -> list[str]:
        """Of one of its runs, with the breakdown."""
        return report_lines(overview, breakdown_lines(self._breakdowns[overview.run.folder]))

    @cached_property
    def _breakdowns(self) -> dict[Path, Breakdown]:
        return {overview.run.folder: _breakdown(overview) for overview in self.runs}

    @property
    def _charges(self) -> list[Charge]:
        return [*(c for each in self._breakdowns.values() for c in each.charges), *self.other]
