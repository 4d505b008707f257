"""The one cost ledger: writes a run's jobs to the spending log, and holds them to the budgets."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from autopilot.core.cost import total
from autopilot.core.outcomes import Spent
from autopilot.jobs.job import AgentCall, Job, JobResult, Progress
from autopilot.jobs.spending import PLANNING, Charge, SpendingLog
from autopilot.storage.state_paths import RepoStateDir

DAY = 24 * 3600


class CostLedger:
    def __init__(self, home: RepoStateDir, account: str) -> None:
        self.budget_usd: float | None = None  # for the account
        self.daily_budget_usd: float | None = None  # for the repository
        self._log, self._account, self._is_planning = SpendingLog(home), account, False
        self._open = {charge.job: charge for charge in self._log.open_charges()}
        self._opened_here: set[str] = set()
        self._unlogged_usd = 0.0
        self._unbooked: dict[str, dict[str, JobResult]] = defaultdict(dict)

    def plan_for(self, account: str) -> None:
        """From now on, jobs are that account's planning."""
        self._account, self._is_planning = account, True

    def note_saved(self, usd_by_node: Mapping[str, float | None]) -> None:
        """A record may know of more than the log: from an earlier release, or another machine."""
        unlogged = defaultdict(float, {id: usd or 0 for id, usd in usd_by_node.items()})
        for charge in self._log.closed(self._account):
            unlogged[charge.payer] -= charge.cost_usd or 0
        self._unlogged_usd += sum(usd for usd in unlogged.values() if usd > 0)

    @property
    def remaining_usd(self) -> float | None:
        """Under the tighter of the two budgets."""
        return min((usd for usd in (self._left, self._left_today) if usd is not None), default=None)

    @property
    def refusal(self) -> str | None:
        """Why no agent may start."""
        if (left := self._left) is not None and left <= 0:
            return f"the budget of ${self.budget_usd:.2f} is spent. Raise `budget_usd` to go on"
        if (left := self._left_today) is not None and left <= 0:
            fix = "Raise `limits.daily_budget_usd`, or go on once some of that is 24 hours old"
            return f"{self._daily_stop}. {fix}"
        return None

    def is_daily_stop(self, reason: str) -> bool:
        """Whether that `refusal` came from the daily budget, and the budget is still the same."""
        return self.daily_budget_usd is not None and self._daily_stop in reason

    def open(self, node: str, job: Job) -> None:
        """Before a job starts or is adopted."""
        if not isinstance(call := job.work, AgentCall) or job.id in self._open:
            return
        if all(each.job != job.id for each in self._log.closed(self._account)):
            node = PLANNING if self._is_planning else node
            charge = Charge(job.id, self._account, node, call.role, call.agent, unpriced_jobs=1)
            self._opened_here.add(job.id)
            self._keep_open(charge)

    def update(self, job_id: str, progress: Progress) -> None:
        if charge := self._open.get(job_id):
            with suppress(OSError):  # a full disk must not end the following of the job
                so_far = replace(charge, cost_usd=progress.cost_usd, estimated=progress.estimated)
                self._keep_open(so_far)

    def open_jobs(self, jobs_name: str) -> list[str]:
        return [id for id in self._open if id.startswith(f"{jobs_name}/")]

    def close(self, job_id: str, result: JobResult | None) -> None:
        """With no result, or none that has a cost, it stays at what it was last seen to cost."""
        if not (charge := self._open.get(job_id)):
            return
        report, seconds = result.report if result else None, result.seconds if result else 0
        # An adopted job may have ended days before anybody looked.
        now = time.time()
        ended = now if job_id in self._opened_here else min(now, charge.at + seconds)
        charge = replace(charge, at=round(ended, 3), seconds=round(seconds, 3))
        if report:
            charge = replace(charge, tokens=report.tokens, covered_usd=report.covered_usd)
        if report and report.cost_usd is not None:
            cost = report.cost
            charge = replace(
                charge,
                cost_usd=cost.usd,
                unpriced_jobs=cost.unpriced_jobs,
                estimated=cost.estimated,
            )
        if report or charge.cost_usd or result is None:
            self._log.close(charge)
        else:  # its agent never started
            self._log.discard(job_id)
        del self._open[job_id]

    def add(self, node: str, job_id: str, result: JobResult) -> None:
        """A job counts once, however often its result is asked for."""
        self.close(job_id, result)
        self._unbooked[node][job_id] = result

    def book(self, node: str) -> Spent:
        """What the node's jobs have used since it was last asked, for the caller's own record."""
        results = self._unbooked.pop(node, {}).values()
        reports = [result.report for result in results if result.report]
        cost = total(report.cost for report in reports)
        return Spent(
            seconds=sum(result.seconds for result in results),
            cost_usd=cost.usd,
            unpriced_jobs=cost.unpriced_jobs,
            covered_usd=cost.covered_usd,
            estimated=cost.estimated,
            tokens=sum(report.tokens for report in reports),
            denied=tuple(call for report in reports for call in report.denied),
        )

    def _keep_open(self, charge: Charge) -> None:
        self._open[charge.job] = replace(charge, at=round(time.time(), 3))
        self._log.open(self._open[charge.job])

    @property
    def _left(self) -> float | None:
        if self.budget_usd is None:
            return None
        return round(self.budget_usd - self._unlogged_usd - _usd(self._log.of(self._account)), 6)

    @property
    def _left_today(self) -> float | None:
        if self.daily_budget_usd is None:
            return None
        now = time.time()
        # What a wrong clock has dated far ahead would otherwise hold the budget until then.
        recent = (each for each in self._log.since(now - DAY) if each.at < now + DAY)
        return round(self.daily_budget_usd - _usd(recent), 6)

    @property
    def _daily_stop(self) -> str:
        return f"the daily budget of ${self.daily_budget_usd:.2f} is spent"


def _usd(charges: Iterable[Charge]) -> float:
    return sum(each.cost_usd or 0 for each in charges)
