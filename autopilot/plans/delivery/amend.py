"""The steps of an amendment by the planner: propose, vet and approve. Each has one job at most."""

from dataclasses import replace

from autopilot.agents.schemas import Vetting
from autopilot.core import outcomes as o
from autopilot.core.delivery import AmendmentRound, ProposedAmendment
from autopilot.core.plan_lifecycle import refused
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.step_context import StepContext
from autopilot.pipeline.publish import ended_by_person
from autopilot.plans.delivery.answer import AmendmentAnswer
from autopilot.plans.delivery.context import gate_context, plan_of
from autopilot.plans.delivery.drafter import Drafter
from autopilot.plans.folder import PlanFolder
from autopilot.plans.planning.base_snapshot import snapshot_base
from autopilot.plans.planning.planner import CORRECTIONS


async def propose(ctx: StepContext) -> list[o.Outcome]:
    round = _round(ctx)
    if round.stage == "ask":
        reply = ctx.approval("question", f"{round.question}\nAnswer with --note", round.cause)
        round.answers.append(f"Asked: {round.question}\nAnswer: {reply.note or 'You decide.'}")
        round.stage, round.question = "propose", ""
        return [o.Amending(round)]
    if await _notice_closed(ctx, round.prs):
        return []
    drafter = await _drafter(ctx)
    gate = gate_context(ctx, "amend", drafter.snapshot.commit)
    request = gate.agent_request("agent", "plan", "amend", values=drafter.for_planner(round))
    _, answer = await ctx.invoker.ask(request, AmendmentAnswer)
    round.answer, round.errors = ctx.secrets.mask(answer.as_given()), []
    if answer.question:  # no bound is needed, since each waits for a person
        round.stage, round.question = (
            "ask",
            f"The planner asks: {ctx.secrets.mask(answer.question)}",
        )
        return [o.Amending(round)]
    round.attempts += 1
    if answer.is_empty:
        why = one_line(ctx.secrets.mask(answer.summary), 600) or "it gave no reason"
        round = refused(round, f"the planner saw no way: {why}")
    else:
        try:
            round.stage, round.proposal = "vet", drafter.draft(answer, round)
        except BadInput as error:
            round = _sent_back(round, [str(problem) for problem in error.problems])
    return [o.Amending(round)]


async def vet(ctx: StepContext) -> list[o.Outcome]:
    """Even with `vetting: false`: nobody else sees whether it weakens a check."""
    round, drafter = _round(ctx), await _drafter(ctx)
    proposal, gate = _proposal(round), gate_context(ctx, "", drafter.snapshot.commit)
    values = drafter.for_vetting(proposal)
    request = gate.agent_request("agent", "vet", "vet-amendment", values=values)
    agent, answer = await ctx.invoker.ask(request, Vetting)
    findings = [raised.finding(agent) for raised in answer.findings if raised.severity != "minor"]
    may_go_back = not round.sent_back and round.attempts <= CORRECTIONS
    if any(each.severity == "blocker" for each in findings) or (findings and may_go_back):
        round.sent_back = True
        return [o.Amending(_sent_back(round, [f"vetting: {each}" for each in findings]))]
    round.stage, proposal.amendment.findings = "approve", findings
    return [o.Amending(round)]


async def approve(ctx: StepContext) -> list[o.Outcome]:
    """Once it is approved, `PlanWatcher` applies it."""
    round = _round(ctx)
    proposal = _proposal(round)
    amendment = proposal.amendment
    if proposal.needs_person or ctx.settings.amend == "ask":
        question = ". ".join([f"Amend the plan? ({amendment})", *proposal.needs_person])
        changes = (await _drafter(ctx)).diff(proposal)
        evidence = "\n\n".join(filter(None, (f"Why: {round.cause}", amendment.summary, changes)))
        ctx.approval(f"amend {changes}", question, evidence)
    await _notice_closed(ctx, [*amendment.changed, *amendment.dropped])
    round.stage = "apply"
    return [o.Amending(round)]


def _sent_back(round: AmendmentRound, errors: list[str]) -> AmendmentRound:
    if round.attempts > CORRECTIONS:
        first = one_line(errors[0], 600)
        return refused(
            round, f"the planner had no usable amendment in {round.attempts} tries: {first}"
        )
    return round.model_copy(update={"stage": "propose", "errors": errors, "proposal": None})


async def _notice_closed(ctx: StepContext, ids: list[str]) -> bool:
    """A PR that waits is not watched on the forge, and a person may have ended it there."""
    found = False
    for id in ids:
        record = ctx.state.records[id]
        if not (
            record.number and record.published and (record.awaits_amendment or record.finished)
        ):
            continue
        pull = await ctx.forge.get_pull(record.number)
        try:
            ended = await ended_by_person(replace(ctx, id=id), pull)
        except Halt as halt:
            if halt.stop.kind != "blocked":
                raise
            ended = [halt.stop]
        if ended:
            await ctx.state.update(id, ended)
            found = True
    return found


async def _drafter(ctx: StepContext) -> Drafter:
    folder, state = PlanFolder(ctx.run, ctx), ctx.state.store.state
    return Drafter(folder, folder.own(), plan_of(ctx), state, await snapshot_base(ctx), "planner")


def _round(ctx: StepContext) -> AmendmentRound:
    assert ctx.record.amending, "these steps come only during a round"
    return ctx.record.amending.model_copy(deep=True)


def _proposal(round: AmendmentRound) -> ProposedAmendment:
    assert round.proposal, "only steps after `propose` ask"
    return round.proposal
