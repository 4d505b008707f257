"""Acceptance: the requirements' checks run on the base, and then a judge uses the product."""

from contextlib import suppress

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
from autopilot.core.base import Sha
from autopilot.core.claims import EVERYTHING, covers
from autopilot.core.criteria import Criterion, Verdict, shell
from autopilot.core.delivery import Acceptance, RequirementState
from autopilot.core.plan import WHOLE_TODO
from autopilot.core.stops import Halt
from autopilot.core.text import printable, tail
from autopilot.engine.step_context import StepContext
from autopilot.git.command import GitError
from autopilot.plans.delivery.context import gate_context, plan_of
from autopilot.plans.delivery.history import authors_say

_TASK = "acceptance"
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
    claims, checks = unjudged(plan), await _run_checks(ctx, commit)
    if plan.todo_text:
        claims[WHOLE_TODO] = RequirementState(text=_WHOLE)
    acceptance = Acceptance(
        commit=commit,
        tree=await ctx.repo.tree(commit),
        plan_digest=plan_digest(plan),
        todo_digest=text_digest(plan.todo_text),
        verdicts=claims,
    )
    for id, ruling in (await _ask_judge(ctx, acceptance, checks)).items():
        _enter(acceptance.verdicts[id], checks.get(id), ruling, commit)
    if plan.source_todo and not plan.todo_text:
        why = f"{plan.source_todo} cannot be read in this checkout"
        acceptance.verdicts[WHOLE_TODO] = RequirementState(
            text=_WHOLE, status="unchecked", reason=why
        )
    if not await _still_holds(ctx, acceptance):
        raise Halt("retry", f"{ctx.base_branch} changed while it was being judged")
    missed = shortfall(acceptance, "unmet"), shortfall(acceptance, "unchecked")
    ctx.journal.write(ctx.id, "note", "\n".join(filter(None, missed)) or "every requirement is met")
    return [o.Assessed(acceptance)]


async def confirm(ctx: StepContext) -> list[o.Outcome]:
    """What could not be checked goes to a person, and never to the planner."""
    acceptance = _acceptance(ctx).model_copy(deep=True)
    if not await _still_holds(ctx, acceptance):
        return [o.Reopened()]
    unchecked = acceptance.having("unchecked")
    question = (
        f"{shortfall(acceptance, 'unchecked')}. Fix the cause and resume, to have it checked "
        "again. Or try it yourself, and approve only if it holds"
    )
    evidence = "\n\n".join(
        "\n".join(filter(None, (f"{id}: {v.text}", v.check and f"$ {v.check}", v.output, v.reason)))
        for id, v in unchecked.items()
    )
    reply = ctx.approval(
        f"unchecked {acceptance.tree} {acceptance.todo_digest}", question, evidence
    )
    for verdict in unchecked.values():
        verdict.status = "met"
        verdict.reason = ": ".join(filter(None, ("confirmed by a person", reply.note)))
    return [o.Assessed(acceptance)]


async def reconcile(ctx: StepContext) -> list[o.Outcome]:
    """A shortfall is judged again once somebody may have fixed it, and not for its own sake."""
    record, acceptance, plan = ctx.record, ctx.record.acceptance, plan_of(ctx)
    if not acceptance or record.amending or is_delivered(acceptance, plan_digest(plan)):
        return []
    if record.parked and acceptance.plan_digest == plan_digest(plan):
        answered = record.asked and ctx.inbox.reply_to(record.asked)
        return [o.Reopened()] if ctx.attended and not answered else []
    if record.status != "blocked":
        return []
    with suppress(Halt, GitError):  # with the base out of reach, the verdict stands
        now = await ctx.repo.tree(await ctx.base_tip()), text_digest(plan.todo_text)
        if now != (acceptance.tree, acceptance.todo_digest):
            return [o.Reopened()]
    return []


async def _run_checks(ctx: StepContext, commit: Sha) -> dict[str, Verdict]:
    commands = [
        Criterion(id=each.id, type="programmatic", text=each.check, argv=shell(each.check))
        for each in plan_of(ctx).requirements
        if each.check
    ]
    verdicts = await ctx.verifier.verify(commands, gate_context(ctx, _TASK, commit))
    return {verdict.id: verdict for verdict in verdicts}


async def _ask_judge(
    ctx: StepContext, acceptance: Acceptance, checks: dict[str, Verdict]
) -> dict[str, _Ruling]:
    claims, authors = acceptance.verdicts, authors_say(ctx.state.store.state)
    request = gate_context(ctx, _TASK, acceptance.commit).agent_request(
        f"judge-{text_digest(acceptance.tree + acceptance.plan_digest + acceptance.todo_digest)}",
        "judge",
        "accept",
        values={"claims": claims, "checks": checks, "authors": authors},
        listed={"criteria": {id: claim.text for id, claim in claims.items()}},
        agents=_judges(ctx),
    )
    agent, answer = await ctx.invoker.ask(request, Rulings)
    # Of two verdicts on one claim, the worse counts.
    best_first = sorted(answer.verdicts, key=lambda each: (True, None, False).index(each.passed))
    rulings = {ruling.id: ruling for ruling in best_first if ruling.id in claims}
    if missing := [id for id in claims if id not in rulings]:
        raise Halt("retry", f"the judge ({agent}) gave no verdict on {', '.join(missing)}")
    return rulings


async def _still_holds(ctx: StepContext, acceptance: Acceptance) -> bool:
    """Others' commits to a busy base void it only if they touch the plan's files or its checks."""
    plan, repo, tip = plan_of(ctx), ctx.repo, await ctx.base_tip()
    if text_digest(plan.todo_text) != acceptance.todo_digest:
        return False
    if await repo.tree(tip) == acceptance.tree:
        return True
    if not await repo.resolve(acceptance.commit):
        return False
    ours = tuple(path for pr in plan.prs.values() for path in pr.files or (EVERYTHING,))
    changed = await repo.git("diff", "--name-only", "--no-renames", "-z", acceptance.commit, tip)
    if any(covers(ours, path) for path in changed.split("\0") if path):
        return False
    return all(
        check.passed == (acceptance.verdicts[id].check_result == "passed")
        for id, check in (await _run_checks(ctx, tip)).items()
    )


def _acceptance(ctx: StepContext) -> Acceptance:
    assert ctx.record.acceptance, "only steps after `accept` ask"
    return ctx.record.acceptance


def _judges(ctx: StepContext) -> list[str]:
    """Each starts afresh. One that wrote none of it, in another family of models, goes first."""
    settings = ctx.settings
    authors = {name for record in ctx.state.records.values() for name in record.authors}
    families = {selection.family(settings, name) for name in authors}
    return sorted(
        selection.candidates(settings, "judge"),
        key=lambda name: (name in authors, selection.family(settings, name) in families),
    )


def _enter(claim: RequirementState, check: Verdict | None, ruling: _Ruling, commit: Sha) -> None:
    claim.status, claim.commit = status_of(check, ruling.passed), commit
    claim.reason = printable(ruling.reason or "")[:_MAX_EVIDENCE]
    if check:
        claim.check_result = "passed" if check.passed else check.reason
        claim.output = tail(printable(check.output).strip(), _MAX_EVIDENCE)
    if check and not check.passed:
        judge = f". The judge: {claim.reason}" if claim.reason else ""
        claim.reason = f"its check failed with {check.reason}{judge}"
