"""An amendment that a person asks for: the planner drafts it here, and the run applies it."""

from dataclasses import dataclass

from autopilot.actions.loading import load
from autopilot.actions.runs import send_request
from autopilot.actions.wiring import scratch_context
from autopilot.agents.schemas import Vetting
from autopilot.core.delivery import AmendmentRound, ProposedAmendment
from autopilot.core.findings import Finding
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem
from autopilot.engine.context import RunContext
from autopilot.jobs.journal import OnEvent
from autopilot.plans.delivery.answer import AmendmentAnswer
from autopilot.plans.delivery.drafter import Drafter
from autopilot.plans.folder import PlanFolder
from autopilot.plans.planning.base_snapshot import snapshot_base
from autopilot.plans.planning.planner import CORRECTIONS
from autopilot.plans.planning.retry import ask_with_retries, note_cost
from autopilot.runs.control import Request
from autopilot.runs.identity import RunRef


@dataclass(frozen=True)
class AmendResult:
    summary: str
    question: str = ""  # the planner's
    proposal: ProposedAmendment | None = None  # None: a question, or it found nothing to change
    diff: str = ""

    @property
    def findings(self) -> list[Finding]:
        return self.proposal.amendment.findings if self.proposal else []

    @property
    def reasons_to_ask(self) -> list[str]:
        """Why it may not be applied unseen."""
        blockers = [f"vetting: {each}" for each in self.findings if each.severity == "blocker"]
        return [*(self.proposal.needs_person if self.proposal else ()), *blockers]


async def propose_amendment(run: RunRef, text: str, on_event: OnEvent | None = None) -> AmendResult:
    """Writes nothing. Raises BadInput or Halt."""
    if not text.strip():
        raise BadInput("say what should change")
    drafter = await _drafter(run, runs_agents=True)
    project = drafter.snapshot.project
    async with scratch_context(project, on_event, account=run.folder.name) as ctx:
        ledger = ctx.dispatcher.ledger
        if drafter.plan.budget_usd is not None:
            ledger.budget_usd = drafter.plan.budget_usd
        ledger.note_saved({id: record.cost_usd for id, record in drafter.state.nodes.items()})
        try:
            return await _ask_planner(ctx, drafter, AmendmentRound(cause=ctx.secrets.mask(text)))
        finally:
            note_cost(ctx)


async def check_amendment(run: RunRef, answer: AmendmentAnswer) -> AmendResult:
    """For one that was drafted elsewhere; no agent runs. Raises BadInput."""
    drafter = await _drafter(run, runs_agents=False)
    proposal = drafter.draft(answer, AmendmentRound(cause=""))
    return AmendResult(answer.summary, proposal=proposal, diff=drafter.diff(proposal))


async def apply_amendment(run: RunRef, proposal: ProposedAmendment) -> str:
    """Whether or not it is running. Returns what to tell the user."""
    return await send_request(run, Request(action="amend", amendment=proposal))


async def _drafter(run: RunRef, *, runs_agents: bool) -> Drafter:
    if run.kind != "plan" or run.lone_spec:
        raise BadInput("only a plan folder can be amended. Edit the file instead")
    loaded = await load(run, runs_agents=runs_agents)
    folder, plan = PlanFolder(run, loaded.project), loaded.definition
    files, _ = await folder.current(running=False)
    assert isinstance(plan, Plan)
    state, snapshot = run.latest_state(), await snapshot_base(loaded.project)
    return Drafter(folder, files, plan, state, snapshot, "request")


async def _ask_planner(ctx: RunContext, drafter: Drafter, round: AmendmentRound) -> AmendResult:
    commit, problems = drafter.snapshot.commit, list[Problem]()
    for _ in range(1 + CORRECTIONS):
        values = drafter.for_planner(round)
        _, answer = await ask_with_retries(
            ctx, "plan", commit, "amend", values, AmendmentAnswer, task="amend"
        )
        if answer.question or answer.is_empty:
            return AmendResult(answer.summary, answer.question)
        try:
            proposal = drafter.draft(answer, round)
        except BadInput as error:
            problems = error.problems
            round.answer, round.errors = answer.as_given(), [str(each) for each in problems]
            continue
        if ctx.settings.vetting:
            values = drafter.for_vetting(proposal)
            agent, vetting = await ask_with_retries(
                ctx, "vet", commit, "vet-amendment", values, Vetting
            )
            found = [each.finding(agent) for each in vetting.findings if each.severity != "minor"]
            proposal.amendment.findings = found
        return AmendResult(proposal.amendment.summary, "", proposal, drafter.diff(proposal))
    raise BadInput(
        *problems,
        f"the planner left these errors after {CORRECTIONS} corrections, so nothing was changed",
    )
