"""Acceptance: the requirements' checks run on the base, and then a judge uses the product."""

from pydantic import Field, StrictBool

from autopilot.agents import selection
from autopilot.agents.schemas import Answer
from autopilot.core import outcomes as o
from autopilot.core.acceptance import (
    is_delivered,
    plan_digest,
    shortfall,
    status_of,
    text_digest,
    unjudged,
)
from autopilot.core.criteria import Criterion, Verdict, shell
from autopilot.core.delivery import Acceptance, RequirementState
from autopilot.core.plan import WHOLE_TODO
from autopilot.core.stops import Halt
from autopilot.core.text import printable, tail
from autopilot.engine.step_context import StepContext
from autopilot.git.command import GitError
from autopilot.plans.delivery.context import gate_context, plan_of
from autopilot.plans.delivery.history import authors_say

_WHOLE = "The todo as a whole is delivered, and its parts work together"
_MAX_EVIDENCE = 2000


class _Ruling(Answer):
    id: str
    passed: StrictBool | None = Field(description="null: it could not be checked")
    reason: str | None = None


class Rulings(Answer):
    verdicts: list[_Ruling]


async def accept(ctx: StepContext) -> list[o.Outcome]:
    plan, commit = plan_of(ctx), await ctx.base_tip()
    gate, tree, digest = (
        gate_context(ctx, "acceptance", commit),
        await ctx.repo.tree(commit),
        plan_digest(plan),
    )
    claims = unjudged(plan) | (
        {WHOLE_TODO: RequirementState(text=_WHOLE)} if plan.todo_text else {}
    )
    commands = [_command(id, claim.check) for id, claim in claims.items() if claim.check]
    checks = {verdict.id: verdict for verdict in await ctx.verifier.verify(commands, gate)}
    request = gate.agent_request(
        f"judge-{tree[:12]}-{text_digest(digest + plan.todo_text)}",
        "judge",
        "accept",
        values={
            "claims": claims,
            "checks": checks,
            "authors": authors_say(plan, ctx.state.records),
        },
        listed={"criteria": {id: claim.text for id, claim in claims.items()}},
        agents=_judges(ctx),
    )
    agent, answer = await ctx.invoker.ask(request, Rulings)
    # Of two verdicts on one claim, the worse counts.
    best_first = sorted(answer.verdicts, key=lambda each: (True, None, False).index(each.passed))
    rulings = {ruling.id: ruling for ruling in best_first}
    if missing := [id for id in claims if id not in rulings]:
        raise Halt("retry", f"the judge ({agent}) gave no verdict on {', '.join(missing)}")
    for id, claim in claims.items():
        _enter(claim, checks.get(id), rulings[id])
        claim.commit = commit
    todo = text_digest(plan.todo_text)
    found = Acceptance(
        commit=commit, tree=tree, plan_digest=digest, todo_digest=todo, verdicts=claims
    )
    missed = shortfall(found, "unmet"), shortfall(found, "unchecked")
    ctx.journal.write(ctx.id, "note", "\n".join(filter(None, missed)) or "every requirement is met")
    return [o.Assessed(found)]


async def confirm(ctx: StepContext) -> list[o.Outcome]:
    """What could not be checked goes to a person, and never to the planner."""
    acceptance = _acceptance(ctx).model_copy(deep=True)
    unchecked = acceptance.having("unchecked")
    question = (
        f"{shortfall(acceptance, 'unchecked')}. Fix the cause and resume, to have it checked "
        "again. Or try it yourself, and approve only if it holds"
    )
    evidence = "\n\n".join(
        "\n".join(filter(None, (f"{id}: {v.text}", v.check and f"$ {v.check}", v.output, v.reason)))
        for id, v in unchecked.items()
    )
    try:
        reply = ctx.approval(f"unchecked {acceptance.tree}", question, evidence)
    except Halt as halt:
        if halt.stop.kind == "person" and await _is_outdated(ctx):
            return [o.Reopened()]
        raise
    for verdict in unchecked.values():
        verdict.status = "met"
        verdict.reason = ": ".join(filter(None, ("confirmed by a person", reply.note)))
    return [o.Assessed(acceptance)]


async def reconcile(ctx: StepContext) -> list[o.Outcome]:
    """A shortfall is judged again once something has changed, and not for its own sake."""
    record, acceptance = ctx.record, ctx.record.acceptance
    if not acceptance or record.amending or is_delivered(acceptance, plan_digest(plan_of(ctx))):
        return []
    if acceptance.plan_digest != plan_digest(plan_of(ctx)) and not record.finished:
        return []  # it is due anyway, and its jobs may be running
    if record.asked and ctx.inbox.reply_to(record.asked):
        return []
    may_be_fixed = ctx.attended and bool(acceptance.having("unchecked"))
    try:
        return [o.Reopened()] if may_be_fixed or await _is_outdated(ctx) else []
    except (Halt, GitError):  # the base is out of reach, so the verdict stands
        return []


async def _is_outdated(ctx: StepContext) -> bool:
    acceptance = _acceptance(ctx)
    now = await ctx.repo.tree(await ctx.base_tip()), text_digest(plan_of(ctx).todo_text)
    return now != (acceptance.tree, acceptance.todo_digest)


def _acceptance(ctx: StepContext) -> Acceptance:
    assert ctx.record.acceptance, "only steps after `accept` ask"
    return ctx.record.acceptance


def _command(id: str, line: str) -> Criterion:
    return Criterion(id=id, type="programmatic", text=line, argv=shell(line))


def _judges(ctx: StepContext) -> list[str]:
    """Each starts afresh. One that wrote none of it, in another family of models, goes first."""
    settings = ctx.settings
    authors = {name for record in ctx.state.records.values() for name in record.authors}
    families = {selection.family(settings, name) for name in authors}
    return sorted(
        selection.candidates(settings, "judge"),
        key=lambda name: (name in authors, selection.family(settings, name) in families),
    )


def _enter(claim: RequirementState, check: Verdict | None, ruling: _Ruling) -> None:
    claim.status = status_of(check, ruling.passed)
    claim.reason = printable(ruling.reason or "")[:_MAX_EVIDENCE]
    if check:
        claim.check_result = "passed" if check.passed else check.reason
        claim.output = tail(printable(check.output).strip(), _MAX_EVIDENCE)
    if check and not check.passed:
        judge = f". The judge: {claim.reason}" if claim.reason else ""
        claim.reason = f"its check failed with {check.reason}{judge}"
