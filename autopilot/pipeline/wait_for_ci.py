"""Waits on a hosted forge for CI, the gating bot and required approvals.

CI has been running since the push, side by side with the agents' review.
"""

import asyncio
import time
from dataclasses import dataclass, field

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Step
from autopilot.core.stops import Halt
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import Check
from autopilot.gates import ci
from autopilot.pipeline.ci_failure import cause_and_fix, failure_to_repair, split_by_fault
from autopilot.pipeline.ci_memory import CiMemory
from autopilot.pipeline.forge_reviews import BotGate, new_findings, waits_for_people
from autopilot.pipeline.late_checks import LateChecks
from autopilot.pipeline.polling import next_poll
from autopilot.pipeline.pr_snapshot import PrSnapshot, observe
from autopilot.pipeline.publish import changed_by_person
from autopilot.pipeline.rebase import rebase
from autopilot.pipeline.shared_merge import merge_shared

_RUNNING_AGAIN = "CI to run again"
_POLLS_FOR_A_RERUN = 10  # until its new attempt shows, a check shows its old result
_PARENT_WATCHED_EVERY = 0.1  # seconds. It takes no request
_SHORTEST_SLEEP = 0.001


async def wait_for_ci(ctx: StepContext) -> list[o.Outcome]:
    leaves_draft = ctx.settings.pr.draft and not (ctx.manual_merge or ctx.record.stacked_on)
    if leaves_draft and (undrafted := await mark_ready(ctx)):  # CI and bots may skip drafts
        return undrafted
    memory, age = await CiMemory.of(ctx), ctx.forge.since_published(ctx.node.branch)
    late = LateChecks(ctx, memory, pushed_at=None if age is None else -age)
    poller = CiPoller(ctx, time.monotonic(), BotGate(ctx), late)
    with ctx.waiting() as awaiting:
        while ctx.state.next_step(ctx.id) == Step.CI:  # its parent may move meanwhile
            found = await poller.poll()
            if not isinstance(found, str):
                return found
            awaiting(found)
            await poller.until_worth_polling()
    return []


async def mark_ready(ctx: StepContext) -> list[o.Outcome]:
    """Empty if it is no draft of ours. Otherwise CI starts afresh, as after a push."""
    if ctx.node.adopt:
        return []
    pull = await ctx.forge.get_pull(ctx.number)
    if not (pull.draft and pull.state == "open"):
        return []
    await ctx.forge.mark_ready(ctx.number)
    if ctx.forge.hosted:
        await asyncio.sleep(ctx.settings.forge.poll)
    return [o.Cleared(holds=False), o.Published(pull.number, pull.url)]


async def changes_before_merge(ctx: StepContext) -> list[o.Outcome]:
    """A last look before merging. Empty if nothing has changed."""
    seen = await observe(ctx.forge, ctx.number, ctx.head)
    if changed := await changed_by_person(ctx, seen.pull):
        return changed
    if not ctx.forge.hosted:
        return []
    findings = new_findings(ctx, seen)
    state = ci.assess(seen.checks, seen.rules, ctx.settings.ci, age=ctx.settings.ci.grace)
    if findings or _held_by_people(ctx, seen) or not isinstance(state, ci.Green | ci.Absent):
        return [o.Cleared(holds=False), *findings]
    if ctx.node.adopt and isinstance(state, ci.Absent):  # `--merge` may have come after CI
        await _approve_if_untested(ctx)
    return []


def left_to_people(ctx: StepContext, seen: PrSnapshot) -> str | None:
    """What they must do on the forge before it can merge."""
    if ctx.node.adopt and seen.pull.draft:
        return "it is a draft, which is for its author to mark as ready"
    return waits_for_people(ctx, seen)


def _held_by_people(ctx: StepContext, seen: PrSnapshot) -> str | None:
    return None if ctx.node.stays_open else left_to_people(ctx, seen)


async def _approve_if_untested(ctx: StepContext) -> None:
    """For a PR with no CI. Raises Halt until a person lets it merge."""
    if not (ctx.settings.verify or ctx.node.stays_open):
        question = "no CI check appeared and `verify` is not set. Merge it untested?"
        ctx.approval("no CI", question, await ctx.diff_for_person())


@dataclass
class CiPoller:
    ctx: StepContext
    since: float  # by a clock that stands still while the machine sleeps
    gate: BotGate
    late: LateChecks
    checks: list[Check] = field(default_factory=list)  # at the last poll
    polled_at: float = 0  # seconds into the wait
    rerun_at: dict[str, float] = field(default_factory=dict)  # by the id of the attempt that failed
    workflows_rerun: set[str] = field(default_factory=set)
    known_to_merge: bool = False

    async def poll(self) -> list[o.Outcome] | str:
        """Outcomes, or what is still awaited."""
        ctx = self.ctx
        seen = await observe(ctx.forge, ctx.number, ctx.head)
        if changed := await changed_by_person(ctx, seen.pull) or new_findings(ctx, seen):
            return changed
        self.checks, self.polled_at = seen.checks, self._waited()
        await self.late.note(seen, state := self._assess(seen), self.polled_at)
        if isinstance(state, ci.Red):
            return await self._rerun_or_repair(state.failed)
        if not isinstance(state, ci.Green) and (conflict := await self._conflict()):
            return conflict
        state = await self.late.settle(seen, state, self.polled_at)
        gate = await self.gate.poll(seen, self.polled_at)
        if isinstance(gate, list):
            return gate

        match state:
            case ci.Pending(on):
                return on
            case ci.Stalled(reason):
                raise Halt("person", f"{reason}. Look at CI, then resume")
        if gate:
            return gate
        # A stacked PR is watched again once it targets the base, which may be all that CI is for.
        untested = isinstance(state, ci.Absent) and not ctx.record.stacked_on
        if untested:
            await _approve_if_untested(ctx)
        if lacking := _held_by_people(ctx, seen):
            raise Halt("person", f"#{ctx.number}: {lacking}")
        flags = ["no CI check ran on it"] if untested else []
        if allowed := ci.allowed_failures(seen.checks, ctx.settings.ci):
            flags.append(f"a CI job failed, which its workflow allows: {listed(allowed)}")
        return [*map(o.Flagged, flags), o.Cleared()]

    async def until_worth_polling(self) -> None:
        """Meanwhile it reads the checks alone, which takes a fraction of a poll's requests."""
        ctx, late, now = self.ctx, self.late, self.polled_at
        due, known = now + ctx.settings.forge.poll, late.memory.read()
        if late.settled:  # only the bot is awaited
            due = now + next_poll(ctx, now, weight=3)
        ends = (due, late.due, self.gate.due, ctx.settings.ci.timeout)
        due = min(at for at in ends if at is not None and at > now)
        while (left := due - self._waited()) > 0:
            pause = next_poll(ctx, self._age(), known.seconds)
            if not await self._sleep(min(pause, left)) or pause >= left:
                return
            if late.due and late.memory.read() != known:  # another PR has learnt what to expect
                return
            if await ctx.forge.checks(ctx.head) != self.checks:
                return

    async def _sleep(self, seconds: float) -> bool:
        """False as soon as its parent has moved or merged."""
        ctx, end = self.ctx, time.monotonic() + seconds
        while ctx.record.stacked_on and end - time.monotonic() > _PARENT_WATCHED_EVERY:
            await asyncio.sleep(_PARENT_WATCHED_EVERY)
            if ctx.state.next_step(ctx.id) != Step.CI:
                return False
        await asyncio.sleep(max(_SHORTEST_SLEEP, end - time.monotonic()))
        return True

    def _waited(self) -> float:
        return time.monotonic() - self.since

    def _age(self) -> float:
        """Of CI's latest attempt."""
        pushed = self.since + (self.late.pushed_at or 0)
        return time.monotonic() - max([pushed, *self.rerun_at.values()])

    def _assess(self, seen: PrSnapshot) -> ci.CiState:
        waited = time.monotonic() - max([self.since, *self.rerun_at.values()])
        settings = self.ctx.settings.ci
        return ci.assess(seen.checks, seen.rules, settings, age=self.polled_at, waited=waited)

    async def _conflict(self) -> list[o.Outcome]:
        """GitHub starts no CI for a PR in conflict. Looked for once, when CI is overdue."""
        ctx, limits = self.ctx, self.ctx.settings.ci
        overdue = self.polled_at >= min(limits.grace, limits.timeout)
        if self.known_to_merge or ctx.record.stacked_on or not overdue:
            return []
        tip = await ctx.base_tip()
        combined = await merge_shared(ctx, ctx.head, tip, ctx.base)
        if combined.conflicts or combined.settled:
            return await rebase(ctx, tip, "merge")
        self.known_to_merge = True
        return []

    async def _rerun_or_repair(self, failed: tuple[Check, ...]) -> list[o.Outcome] | str:
        code, service = await split_by_fault(self.ctx, failed)
        # A job that fails cancels the rest of its matrix, which is no reason for another attempt.
        due = [c for c in service if self._may_rerun(c) and not (code and _was_cancelled(c))]
        running = {check.workflow for check in due if await self._running_again(check)}
        self.workflows_rerun |= running
        if not code:
            return _RUNNING_AGAIN if running else await self._push_or_ask(service)
        # A job that sums up the others also fails when one of them loses its runner.
        if all([c.workflow in running or await self._running_again(c) for c in code]):
            return _RUNNING_AGAIN
        return [await failure_to_repair(self.ctx, code, "CI failed", "ci")]

    def _may_rerun(self, check: Check) -> bool:
        """Within `limits.retries`. Past that, once for each resume, and never for a recheck."""
        ctx, fault = self.ctx, check.service_fault
        may_pass = fault is not None and fault.kind != "billing"
        if check.id in self.rerun_at or (may_pass and check.attempt <= ctx.settings.limits.retries):
            return True
        return check.workflow not in self.workflows_rerun and not ctx.state.is_recheck(ctx.id)

    async def _push_or_ask(self, service: list[Check]) -> list[o.Outcome]:
        """After a resume, what the forge will not run again starts afresh on a new commit."""
        ctx = self.ctx
        resumed = ctx.record.asked and not ctx.state.is_recheck(ctx.id)
        if resumed and self.workflows_rerun.isdisjoint(check.workflow for check in service):
            # With the base, since the fix may be there.
            return await rebase(ctx, ctx.base if ctx.record.stacked_on else await ctx.base_tip())
        raise Halt("person", f"{cause_and_fix(service)}. Then resume, to run it again")

    async def _running_again(self, check: Check) -> bool:
        if check.id not in self.rerun_at:
            if not await self.ctx.forge.rerun(check):
                return False
            self.rerun_at[check.id] = time.monotonic()
        timeout = _POLLS_FOR_A_RERUN * self.ctx.settings.forge.poll
        return time.monotonic() - self.rerun_at[check.id] < timeout


def _was_cancelled(check: Check) -> bool:
    return check.service_fault is not None and check.service_fault.kind == "cancelled"
