"""Asks for a proposal until it is valid, then has it vetted. Writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from autopilot.agents.personas import persona_names
from autopilot.config.toolchain import guess_toolchain
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.findings import Finding
from autopilot.core.problems import BadInput, Problem
from autopilot.core.state import PlannedApproach
from autopilot.core.stops import Halt
from autopilot.core.text import counted, one_line
from autopilot.engine.context import RunContext
from autopilot.gates.gate_context import GateContext
from autopilot.plans.planning.base_snapshot import BaseSnapshot
from autopilot.plans.planning.checks import ValidatedPlan, check
from autopilot.plans.planning.proposal import Design, Proposal
from autopilot.plans.planning.request import PlanRequest
from autopilot.plans.planning.retry import Attempt, ask_with_retries, run_with_retries
from autopilot.plans.planning.vetting import planned_approaches, vetting_form
from autopilot.plans.planning.writer import KeptTodo

CORRECTIONS = 2  # how often an invalid answer goes back to its agent, with the errors


@dataclass(frozen=True)
class PlanResult:
    """What the user is shown before accepting."""

    proposal: Proposal
    draft: ValidatedPlan | None = None  # None: the proposal is only questions, or nothing to do
    findings: list[Finding] | None = None  # None: not vetted
    vetting_failure: str | None = None  # why it is not vetted, though the settings ask for that
    trials: Mapping[str, list[Verdict]] = field(default_factory=dict)  # commands on the base, by PR
    kept: KeptTodo | None = None
    account: str = ""  # in the spending log: what its planning was charged to
    approaches: Mapping[str, PlannedApproach] = field(default_factory=dict)  # by PR

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings or () if finding.severity == "blocker"]

    @property
    def objections(self) -> list[Finding]:
        """The blockers and the majors."""
        return [finding for finding in self.findings or () if finding.severity != "minor"]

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
        """When unattended, the blockers and majors from vetting go back to the planner once."""
        result = await self._vetted_plan(request, unattended)
        if unattended and result.objections:
            result = await self._second_try(request, result)
        return result if unattended and result.blockers else await self._tried(request, result)

    async def take_edited(self, request: PlanRequest, proposal: Proposal) -> PlanResult:
        """Checks and vets a person's version, as if the planner had proposed it."""
        result = self._checked(request, _tidied(proposal, request))
        return await self._tried(request, await self._vetted(request, result, unattended=False))

    async def _second_try(self, request: PlanRequest, first: PlanResult) -> PlanResult:
        self._tell(f"Sending {counted(len(first.objections), 'finding')} back to the planner")
        again = replace(request, earlier=first.proposal)
        try:
            second = await self._vetted_plan(again, True, first.objections)
        except (BadInput, Halt) as error:
            if first.blockers:
                raise
            self._tell(f"The revision failed, so the first plan stands: {one_line(str(error))}")
            return first
        if _supersedes(second, first):
            return second
        self._tell("The revision is no better, so the first plan stands")
        return first

    async def _vetted_plan(
        self, request: PlanRequest, unattended: bool, objections: Sequence[Finding] = ()
    ) -> PlanResult:
        result = await self._valid_plan(request, unattended, objections)
        return await self._vetted(request, result, unattended, objections)

    async def _vetted(
        self,
        request: PlanRequest,
        result: PlanResult,
        unattended: bool,
        objections: Sequence[Finding] = (),
    ) -> PlanResult:
        if not (result.draft and self._settings.vetting):
            return result
        self._tell("Vetting the plan")
        values = {"request": request, "plan": result.draft.plan, "objections": objections}
        form = vetting_form(result.draft.plan.prs)
        try:
            agent, vetting = await ask_with_retries(
                self._ctx, "vet", self._snapshot.commit, "vet-plan", values, form
            )
        except Halt as halt:
            if unattended:
                raise
            return replace(result, vetting_failure=str(halt))  # the user may still accept it
        vetted = replace(result, findings=[raised.finding(agent) for raised in vetting.findings])
        if vetted.blockers:  # a person may overrule them, but no PR has then passed vetting
            return vetted
        return replace(vetted, approaches=planned_approaches(result.draft, vetting.approaches))

    async def _valid_plan(
        self, request: PlanRequest, unattended: bool, objections: Sequence[Finding]
    ) -> PlanResult:
        problems: list[Problem] = []
        base = f"{self._snapshot.project.base_branch} at {self._snapshot.commit[:7]}"
        for _ in range(1 + CORRECTIONS):
            self._tell(
                f"Sending {counted(len(problems), 'error')} back to the planner"
                if problems
                else f"Planning against {base}"
            )
            proposal = await self._propose(request, problems, objections)
            if problems and not (proposal.prs or proposal.questions):
                continue  # an empty answer to errors does not mean that there is "nothing to do"
            if not proposal.prs or (unattended and proposal.questions):
                return PlanResult(proposal)
            try:
                return self._checked(request, proposal)
            except BadInput as error:
                request, problems = replace(request, earlier=proposal), error.problems
        if proposal.questions:  # their answers may be what it lacks
            return PlanResult(proposal)
        raise BadInput(
            *problems,
            f"the planner left these errors after {CORRECTIONS} corrections, so nothing was "
            "written. Say more precisely what you want, and try again",
        )

    def _checked(self, request: PlanRequest, proposal: Proposal) -> PlanResult:
        # A design that does only part of the todo must not file it under done/.
        whole = proposal.finishes_todo if isinstance(proposal, Design) else True
        draft = check(
            proposal,
            self._snapshot,
            source_todo=request.source_todo if whole else None,
            count=request.count,
            owner_notes=request.lasting_notes,
        )
        in_no_file = request.todo and not request.source_todo
        kept = KeptTodo(request.todo, request.issue) if in_no_file else None
        return PlanResult(draft.proposal, draft, kept=kept)

    async def _propose(
        self, request: PlanRequest, problems: Sequence[Problem], objections: Sequence[Finding]
    ) -> Proposal:
        checkout = self._snapshot.project.repo.checkout
        values = {
            "request": request,
            "problems": problems,
            "objections": objections,
            "settings": self._settings,
            "commit_style": self._snapshot.commit_style,
            "guessed": guess_toolchain(checkout),
            "personas": persona_names(self._settings, checkout),
        }
        template, form = ("design", Design) if request.design else ("plan", Proposal)
        _, proposal = await ask_with_retries(
            self._ctx, "plan", self._snapshot.commit, template, values, form
        )
        return _tidied(proposal, request)

    async def _tried(self, request: PlanRequest, result: PlanResult) -> PlanResult:
        if not (request.design and result.draft):
            return result
        self._tell("Trying each command on the base")
        trials = {
            pr.id: [await self._try(c) for c in pr.criteria if c.type == "programmatic"]
            for pr in result.draft.plan.prs.values()
        }
        return replace(result, trials=trials)

    async def _try(self, criterion: Criterion) -> Verdict:
        async def run(attempt: Attempt) -> Verdict:
            gate = GateContext("", self._snapshot.commit, attempt.job_id)
            return await self._ctx.verifier.baseline(criterion, gate)

        return await run_with_retries(self._ctx, "try", run)

    def _tell(self, text: str) -> None:
        self._ctx.journal.write("", "note", text)


def _tidied(proposal: Proposal, request: PlanRequest) -> Proposal:
    name = one_line(proposal.name) or request.title
    questions = [question for question in proposal.questions if question.strip()]
    return proposal.model_copy(update={"name": name, "questions": questions})


def _supersedes(second: PlanResult, first: PlanResult) -> bool:
    """A plan that could be run is given up only for one that is no worse."""
    if first.blockers:
        return bool(second.draft or second.proposal.questions)  # else the planner gave up
    if not second.draft or second.blockers:
        return False
    if first.proposal.requirements and not second.proposal.requirements:
        return False  # it would escape acceptance
    return len(second.objections) <= len(first.objections)


def refuse_blockers(result: PlanResult) -> None:
    """Raises Halt if vetting found a blocker. For when no person is there to overrule it."""
    if result.blockers:
        causes = "; ".join(one_line(str(finding), 600) for finding in result.blockers)
        raise Halt("person", f"vetting refused the plan twice: {causes}")
