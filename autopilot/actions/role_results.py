"""What each role's agent was seen to do in `demo --live`, from the files of its jobs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autopilot.agents.invoker import validated
from autopilot.agents.schemas import Answer, Judgement, Review, Vetting, WorkAnswer
from autopilot.agents.selection import candidates
from autopilot.core.base import EDITING_ROLES, Role
from autopilot.core.cost import Cost, total
from autopilot.core.settings import Settings
from autopilot.core.text import one_line, tail
from autopilot.git.command import Git
from autopilot.jobs.folder import LOG, RESULT, job_folder, job_marker
from autopilot.jobs.job import AgentCall, Job, JobResult
from autopilot.plans.delivery.accept import Rulings
from autopilot.plans.planning.proposal import Proposal
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored

TEST_RUNS = ".git/test-runs"  # in the demo's checkout
_ROLES: tuple[Role, ...] = ("plan", "vet", "implement", "repair", "review", "judge")
_FORMS: dict[str, type[Answer]] = {  # by the title of their schema
    form.__name__: form for form in (Proposal, Vetting, WorkAnswer, Review, Judgement, Rulings)
}

Ability = Literal["yes", "no", "not seen", "-"]


@dataclass(frozen=True)
class SeenJob:
    call: AgentCall
    result: JobResult
    edited: bool
    ran_tests: bool

    @property
    def failure(self) -> str | None:
        result, report = self.result, self.result.report
        if not report:
            return one_line(tail(result.output, 300), 300) or result.ending
        if result.ending != "exited" or report.outcome != "answered":
            return (
                report.detail if result.ending == "exited" else f"{result.ending}: {report.detail}"
            )
        form = _FORMS.get(self.call.request["schema"].get("title"), Answer)
        answer = validated(result, self.call, form)
        return f"it {answer}" if isinstance(answer, str) else None

    @property
    def cost(self) -> Cost:
        if report := self.result.report:
            return report.cost
        return Cost(unpriced_jobs=self.result.ending == "cancelled")


@dataclass(frozen=True)
class RoleResult:
    role: Role
    agent: str
    jobs: list[SeenJob]  # empty if the role was never called

    @property
    def edit(self) -> Ability:
        if not self.jobs or self.role not in EDITING_ROLES:
            return "-"
        if any(job.edited for job in self.jobs):
            return "yes"
        # A repair may decline a finding, and a turn that failed may not have got that far.
        return "no" if self.role == "implement" and self.answer == "yes" else "not seen"

    @property
    def tests(self) -> Ability:
        """One that did not run them may have chosen not to, unless its CLI stood in the way."""
        if any(job.ran_tests for job in self.jobs):
            return "yes"
        return "no" if self.denied else "not seen" if self.jobs else "-"

    @property
    def answer(self) -> Ability:
        return "yes" if any(not job.failure for job in self.jobs) else "no" if self.jobs else "-"

    @property
    def failed(self) -> bool:
        return "no" in (self.edit, self.tests, self.answer)

    @property
    def denied(self) -> list[str]:
        reports = filter(None, (job.result.report for job in self.jobs))
        return list(dict.fromkeys(call for report in reports for call in report.denied))

    @property
    def cost(self) -> Cost:
        return total(job.cost for job in self.jobs)


async def seen_jobs(home: RepoStateDir) -> list[SeenJob]:
    """The agents' jobs whose folders are still there, the oldest first."""
    recorded = _text(home.checkout / TEST_RUNS)
    seen = []
    for file in sorted(
        job_folder(home, "").glob("*/*/*/job.json"), key=lambda f: f.stat().st_mtime
    ):
        job, result = read_stored(file, Job), read_stored(file.with_name(RESULT), JobResult)
        if job and isinstance(call := job.work, AgentCall):
            result = result or JobResult(ending="cancelled")  # by Ctrl-C, and it has yet to end
            proof = f"The tests ran in {job_marker(file.parent)}"
            ran_tests = proof in recorded or proof in _text(file.with_name(LOG))
            seen.append(SeenJob(call, result, await _edited(home, job, result), ran_tests))
    return seen


async def _edited(home: RepoStateDir, job: Job, result: JobResult) -> bool:
    """A new commit does not show that: it may hold only the draft that another agent left."""
    if not (job.commit and result.commit):
        return False
    return bool(await Git(home.checkout)("diff", "--name-only", job.commit, result.commit))


def by_role(jobs: Iterable[SeenJob], settings: Settings) -> list[RoleResult]:
    """A row for each agent that took a role, and for each role that nobody had to take."""
    taken: dict[Role, dict[str, list[SeenJob]]] = {role: {} for role in _ROLES}
    for job in jobs:
        taken.setdefault(job.call.role, {}).setdefault(job.call.agent, []).append(job)
    return [
        RoleResult(role, agent, its_jobs)
        for role, agents in taken.items()
        for agent, its_jobs in (agents or {candidates(settings, role)[0]: []}).items()
    ]


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.exists() else ""
