"""The one cost ledger: what steps, hooks and the planner have spent, against the budget."""

from collections import defaultdict

from autopilot.core.outcomes import Spent
from autopilot.jobs.job import JobResult


class CostLedger:
    def __init__(self) -> None:
        self.budget_usd: float | None = None
        self.booked_usd = 0.0  # spent, and saved by whoever spent it
        self.running_usd: dict[str, float] = {}  # so far, by job
        self._unbooked: dict[str, dict[str, JobResult]] = defaultdict(dict)

    @property
    def remaining_usd(self) -> float | None:
        if self.budget_usd is None:
            return None
        results = (result for jobs in self._unbooked.values() for result in jobs.values())
        unbooked = sum(result.report.cost_usd or 0 for result in results if result.report)
        spent = self.booked_usd + unbooked + sum(self.running_usd.values())
        return round(self.budget_usd - spent, 6)

    def add(self, node: str, job_id: str, result: JobResult) -> None:
        """A job counts once, however often its result is asked for."""
        self._unbooked[node][job_id] = result

    def book(self, node: str) -> Spent:
        """What the node's jobs have used since it was last asked. The caller saves it."""
        results = self._unbooked.pop(node, {}).values()
        reports = [result.report for result in results if result.report]
        costs = [report.cost_usd for report in reports if report.cost_usd is not None]
        self.booked_usd += sum(costs)
        return Spent(
            seconds=sum(result.seconds for result in results),
            cost_usd=sum(costs) if costs else None,
            unpriced_jobs=len(reports) - len(costs),
            covered_usd=sum(report.covered_usd for report in reports),
            tokens=sum(report.tokens for report in reports),
            denied=tuple(call for report in reports for call in report.denied),
        )
