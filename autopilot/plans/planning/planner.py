"""Asks for a proposal until it is valid, then has it vetted. Writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from autopilot.agents.invoker import AgentRequest
from autopilot.agents.schemas import Answer, Vetting
from autopilot.config.toolchain import guess_toolchain
from autopilot.core.base import Role
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.findings import Finding
from autopilot.core.problems import BadInput, Problem
from autopilot.core.stops import Halt
from autopilot.core.text import counted, one_line
from autopilot.engine.context import RunContext
from autopilot.gates.gate_context import GateContext
from autopilot.plans.planning.base_snapshot import BaseSnapshot
from autopilot.plans.planning.checks import ValidatedPlan, check
from autopilot.plans.planning.proposal import Design, Proposal
from autopilot.plans.planning.request import PlanRequest
from autopilot.plans.planning.retry import run_with_retries
from autopilot.storage.state_paths import shipped

A = TypeVar("A", bound=Answer)

CORRECTIONS = 2  # how often an invalid answer goes back to its agent, with the errors


@dataclass(frozen=True)
class PlanResult:
    """What the user is shown before accepting."""

    proposal: Proposal
    draft: ValidatedPlan | None = None  # None: the proposal is only questions, or nothing to do
    findings: list[Finding] | None = None  # None: not vetted
    vetting_failure: str | None = None  # why it is not vetted, though the settings ask for that
    trials: Mapping[str, list[Verdict]] = field(default_factory=dict)  # commands on the base, by PR

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings or () if finding.severity == "blocker"]

    @property
    def notes(self) -> list[str]:
        cause = "already passes on the base, so none of them can tell done from not done"
        return (self.draft.notes if self.draft else []) + [
            str(Problem(f"every command of {id} {cause}", level="warning"))
            for id, verdicts in self.trials.items()
            if verdicts and all(verdict.passed for verdict in verdicts)
        ]


class Planner:
    def __init__(self, ctx: RunContext, snapshot: BaseSnapshot) -> None:
        self._ctx, self._snapshot = ctx, snapshot
        self._settings = snapshot.project.settings

    async def plan(self, request: PlanRequest, *, unattended: bool) -> PlanResult:
        """When unattended, a blocker from vetting goes back to the planner once."""
        result = await self._vetted_plan(request, unattended)
        if unattended and result.blockers:
            self._tell("Vetting found a blocker; sending it back to the planner")
            again = replace(request, earlier=result.proposal)
            second = await self._vetted_plan(again, unattended, result.blockers)
            if second.draft or second.proposal.questions:  # else it gave up, and the blocker stands
                result = second
        if request.design and result.draft and not (unattended and result.blockers):
            result = replace(result, trials=await self._try_on_base(result.draft))
        return result

    async def _vetted_plan(
        self, request: PlanRequest, unattended: bool, blockers: Sequence[Finding] = ()
    ) -> PlanResult:
        result = await self._valid_plan(request, unattended, blockers)
        if not (result.draft and self._settings.vetting):
            return result
        self._tell("Vetting the plan")
        values = {"request": request, "plan": result.draft.plan, "blockers": blockers}
        try:
            agent, vetting = await self._ask("vet", "vet-plan", values, Vetting)
        except Halt as halt:
            if unattended:
                raise
            return replace(result, vetting_failure=str(halt))  # the user may still accept it
        return replace(result, findings=[raised.finding(agent) for raised in vetting.findings])

    async def _valid_plan(
        self, request: PlanRequest, unattended: bool, blockers: Sequence[Finding]
    ) -> PlanResult:
        problems: list[Problem] = []
        base = f"{self._snapshot.project.base_branch} at {self._snapshot.commit[:7]}"
        for _ in range(1 + CORRECTIONS):
            self._tell(
                f"Sending {counted(len(problems), 'error')} back to the planner"
                if problems
                else f"Planning against {base}"
            )
            proposal = await self._propose(request, problems, blockers)
            if problems and not (proposal.prs or proposal.questions):
                continue  # an empty answer to errors does not mean that there is "nothing to do"
            if not proposal.prs or (unattended and proposal.questions):
                return PlanResult(proposal)
            # A design that does only part of the todo must not file it under done/.
            whole = proposal.finishes_todo if isinstance(proposal, Design) else True
            source = request.source_todo if whole else None
            try:
                draft = check(proposal, self._snapshot, source_todo=source, count=request.count)
            except BadInput as error:
                request, problems = replace(request, earlier=proposal), error.problems
            else:
                return PlanResult(draft.proposal, draft)
        if proposal.questions:  # their answers may be what it lacks
            return PlanResult(proposal)
        raise BadInput(
            *problems,
            f"the planner left these errors after {CORRECTIONS} corrections, so nothing was "
            "written. Say more precisely what you want, and try again",
        )

    async def _propose(
        self, request: PlanRequest, problems: Sequence[Problem], blockers: Sequence[Finding]
    ) -> Proposal:
        checkout = self._snapshot.project.repo.checkout
        folders = (shipped("references/personas"), checkout / ".claude/agents")
        personas = {file.stem for folder in folders for file in folder.glob("*.md")}
        values = {
            "request": request,
            "problems": problems,
            "blockers": blockers,
            "settings": self._settings,
            "guessed": guess_toolchain(checkout),
            "personas": sorted(personas | self._settings.subagents.keys()),
        }
        template, form = ("design", Design) if request.design else ("plan", Proposal)
        _, proposal = await self._ask("plan", template, values, form)
        name = one_line(proposal.name) or request.title
        questions = [question for question in proposal.questions if question.strip()]
        return proposal.model_copy(update={"name": name, "questions": questions})

    async def _ask(
        self, role: Role, template: str, values: Mapping[str, object], form: type[A]
    ) -> tuple[str, A]:
        async def ask(job_id: str, last_error: str) -> tuple[str, A]:
            filled = {**values, "last_error": last_error}
            agent_request = AgentRequest(job_id, role, "", self._snapshot.commit, template, filled)
            return await self._ctx.invoker.ask(agent_request, form)

        return await run_with_retries(self._ctx, role, ask)

    async def _try_on_base(self, draft: ValidatedPlan) -> dict[str, list[Verdict]]:
        self._tell("Trying each command on the base")
        return {
            pr.id: [await self._try(c) for c in pr.criteria if c.type == "programmatic"]
            for pr in draft.plan.prs.values()
        }

    async def _try(self, criterion: Criterion) -> Verdict:
        async def run(job_id: str, _: str) -> Verdict:
            gate = GateContext("", self._snapshot.commit, job_id)
            return await self._ctx.verifier.baseline(criterion, gate)

        return await run_with_retries(self._ctx, "try", run)

    def _tell(self, text: str) -> None:
        self._ctx.journal.write("", "note", text)


def refuse_blockers(result: PlanResult) -> None:
    """Raises Halt if vetting found a blocker. For when no person is there to overrule it."""
    if result.blockers:
        causes = "; ".join(one_line(str(finding), 600) for finding in result.blockers)
        raise Halt("person", f"vetting refused the plan twice: {causes}")
