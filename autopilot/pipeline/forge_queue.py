"""A PR in the forge's own merge queue: when to take it out, and what follows if it is dropped."""

import asyncio

from autopilot.core import outcomes as o
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.forges.factory import open_forge
from autopilot.forges.forge import Check, Forge, Pull, QueueingForge, QueueRemoval
from autopilot.gates import ci
from autopilot.pipeline.ci_failure import cause_and_fix, failure_to_repair, split_by_fault
from autopilot.pipeline.forge_reviews import new_findings, waits_for_people
from autopilot.pipeline.pr_snapshot import PrSnapshot
from autopilot.pipeline.rebase import rebase
from autopilot.pipeline.shared_merge import merge_shared

_DROPPED = "The forge's merge queue dropped it"
_POLLS_AFTER_A_CONFLICT = 10
_SECONDS_TO_WITHDRAW = 20  # a person is waiting for the run to stop
_FIX_TRIGGER = (
    "Give its workflow the `merge_group` trigger, or have its app build the queue's branches. "
    "autopilot's own statuses cannot be required on such a branch"
)


async def approve_merge(ctx: StepContext) -> None:
    """Raises Halt until a person has lifted the hold on this PR."""
    question = f"#{ctx.number} is ready. Merge it yourself, or approve to have it merged"
    ctx.approval("merge", question, await ctx.diff_for_person())


async def reasons_to_withdraw(ctx: StepContext, pull: Pull) -> list[o.Outcome]:
    """What has happened since it joined the queue, and would have kept it out. Empty if nothing.

    Checks on its head are left to the queue, since joining may itself start a workflow.
    """
    if pull.head != ctx.head or ctx.state.held or ctx.record.rework or ctx.node.stays_open:
        return [o.Cleared(holds=False)]
    comments, rules = await ctx.forge.feedback(pull.number), await ctx.forge.rules(pull.target)
    seen = PrSnapshot(pull, comments, rules, [])
    if (findings := new_findings(ctx, seen)) or waits_for_people(ctx, seen):
        return [o.Cleared(holds=False), *findings]
    if ctx.manual_merge:
        try:
            await approve_merge(ctx)
        except Halt as halt:
            return [halt.stop]
    return []


async def take_out(forge: Forge, number: int) -> bool:
    """False if it was too late."""
    assert isinstance(forge, QueueingForge), "no other forge has a PR that is queued"
    await forge.dequeue(number)
    pull = await forge.get_pull(number)
    return pull.state == "open" and not pull.queued


async def withdraw(ctx: StepContext) -> list[o.Outcome]:
    """A person has said stop. Raises Halt if the PR may still be in the queue."""
    if ctx.settings.forge.kind != "github":
        return []
    try:
        # Not the run's, which may be waiting out an outage. With no run, `cancel` is offline.
        forge = await open_forge(ctx.repo, ctx.settings.forge, ctx.token)
        try:
            async with asyncio.timeout(_SECONDS_TO_WITHDRAW):
                queued = (await forge.get_pull(ctx.number)).queued
                if not (queued and await take_out(forge, ctx.number)):
                    return []
        finally:
            await forge.close()
    except (Halt, BadInput, TimeoutError) as error:
        risk = f"#{ctx.number} may still land: if it is in the forge's merge queue, take it out"
        raise Halt("person", f"{risk} there ({str(error) or 'no answer in time'})") from None
    ctx.journal.write(ctx.id, "note", f"took #{ctx.number} out of the forge's merge queue")
    return [o.MergeRequested(None)]


async def stay_out_until_resumed(ctx: StepContext) -> None:
    """Joining again at every recheck would hold up everybody else in the queue."""
    asked = ctx.record.asked
    item = ctx.inbox.get(asked) if asked and ctx.state.is_recheck(ctx.id) else None
    if item and item.question.startswith(_DROPPED):
        pull = await ctx.forge.get_pull(ctx.number)
        if (pull.state, pull.head, pull.queued) == ("open", ctx.head, False):
            raise Halt("person", item.question, item=item.id)


async def note_old_removal(ctx: StepContext) -> None:
    """If the request to join is lost, an earlier removal must not pass for its answer."""
    forge = ctx.forge
    has_queue = isinstance(forge, QueueingForge) and (await forge.rules(ctx.target)).merge_queue
    if has_queue and (removal := await new_removal(ctx)):
        await ctx.state.update(ctx.id, [o.RemovalSeen(removal.id)])


async def new_removal(ctx: StepContext) -> QueueRemoval | None:
    assert isinstance(ctx.forge, QueueingForge), "only a forge with a queue is asked"
    removal = await ctx.forge.queue_removal(ctx.number)
    return removal if removal and removal.id != ctx.record.old_removal else None


async def checks_in_queue(ctx: StepContext, removal: QueueRemoval) -> list[Check]:
    """Those that count, on the commit that the queue tested."""
    if not removal.commit or removal.kind not in ("failed", "timed_out"):
        return []
    rules = await ctx.forge.rules(ctx.target)
    return ci.that_count(await ctx.forge.checks(removal.commit), rules, ctx.settings.ci)


async def after_removal(
    ctx: StepContext, removal: QueueRemoval, checks: list[Check], now: float
) -> list[o.Outcome]:
    if removal.kind == "by_person":
        reason = f"a person took #{ctx.number} out of the forge's merge queue"
        return [Stop(kind="blocked", reason=f"{reason}. Merge it yourself, or `retry` to queue it")]
    if removal.kind == "conflict":
        return await _after_conflict(ctx, now)
    code, service = await split_by_fault(ctx, [c for c in checks if c.result == "failed"])
    if code:
        return await _after_failure(ctx, code)
    if service:
        unpaid = any(c.service_fault and c.service_fault.kind == "billing" for c in service)
        return [_join_again_or_ask(ctx, cause_and_fix(service), futile=unpaid)]
    if removal.kind == "timed_out" and removal.commit and (silent := await _silent(ctx, checks)):
        why = f"{listed(silent)} never started there. {_FIX_TRIGGER}"
        return [_join_again_or_ask(ctx, why, futile=True)]
    return [_join_again_or_ask(ctx, f"{removal.reason}. Look at the PR's timeline")]


async def _after_conflict(ctx: StepContext, now: float) -> list[o.Outcome]:
    tip = await ctx.base_tip()
    combined = await merge_shared(ctx, ctx.head, tip, ctx.base)
    if combined.conflicts or combined.settled:
        return await rebase(ctx, tip, "merge")
    # There is nothing to resolve until the other PR has landed.
    reason = f"#{ctx.number} conflicts with a PR ahead of it in the forge's merge queue"
    until = now + _POLLS_AFTER_A_CONFLICT * ctx.settings.forge.poll
    return [Stop(kind="wait", reason=reason, until=until)]


async def _after_failure(ctx: StepContext, code: list[Check]) -> list[o.Outcome]:
    summary = "CI failed in the forge's merge queue"
    if ctx.record.retry_count == 0 < ctx.settings.limits.retries:
        return [Stop(kind="retry", reason=summary)]  # it may be flaky, or the fault of one ahead
    failure = await failure_to_repair(ctx, code, summary, "merge")
    tip = await ctx.base_tip()
    rebased = [] if tip == ctx.base else await rebase(ctx, tip, "merge")
    in_conflict = any(isinstance(each, o.DraftSaved) for each in rebased)
    return rebased if in_conflict else [*rebased, failure]


async def _silent(ctx: StepContext, checks: list[Check]) -> list[str]:
    """Required checks that have not appeared, with nothing running that could still bring them."""
    if any(check.result == "pending" for check in checks):
        return []
    required = (await ctx.forge.rules(ctx.target)).required_checks
    return sorted(required - {check.name for check in checks})


def _join_again_or_ask(ctx: StepContext, why: str, *, futile: bool = False) -> Stop:
    if not futile and ctx.record.retry_count < ctx.settings.limits.retries:
        return Stop(kind="retry", reason=f"{_DROPPED}: {why}")
    return Stop(kind="person", reason=f"{_DROPPED}: {why}. Then resume")
