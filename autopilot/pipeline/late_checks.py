"""Waits for checks that have not appeared yet, for as long as earlier PRs make that necessary."""

import time
from dataclasses import dataclass, field

from autopilot.engine.step_context import StepContext
from autopilot.gates import ci
from autopilot.gates.known_checks import (
    KnownChecks,
    Wait,
    names_of,
    wait_when_absent,
    wait_when_green,
)
from autopilot.pipeline.ci_memory import CiMemory
from autopilot.pipeline.pr_snapshot import PrSnapshot


@dataclass
class LateChecks:
    """Its times are seconds since the wait began."""

    ctx: StepContext
    memory: CiMemory
    pushed_at: float | None  # None: by an earlier run, or by a person
    config_read_at: float = 0
    names: set[str] = field(default_factory=set)  # of the checks that count
    last: ci.CiState | None = None
    changed_at: float = 0
    settled: ci.Green | ci.Absent | None = None
    due: float | None = None  # when it stops waiting for more checks

    async def note(self, seen: PrSnapshot, state: ci.CiState, now: float) -> None:
        """At each poll, so that a new check at once keeps other PRs from going on without it."""
        self.names = names_of(ci.that_count(seen.checks, seen.rules, self.ctx.settings.ci))
        known = await self.memory.note(self.names)
        if state == self.last:
            return
        ended = isinstance(state, ci.Green) and self.names and not known.missing_from(self.names)
        if ended and self.pushed_at is not None:
            await self._note_duration(now - self.pushed_at, at_most=self.last is None)
        self.last, self.changed_at, self.settled, self.due = state, now, None, None

    async def settle(self, seen: PrSnapshot, state: ci.CiState, now: float) -> ci.CiState:
        """Green or Absent only once no more checks are to be expected."""
        ctx = self.ctx
        absent = ctx.settings.ci.expected == "auto" and state in (ci.Absent(), ci.NOT_STARTED)
        if self.settled or not (absent or (isinstance(state, ci.Green) and state.checks)):
            return self.settled or state
        wait = self._wait(self.memory.read(), seen, now)
        if wait.seconds <= 0:
            stale = now - self.config_read_at > ctx.settings.forge.poll  # the base may have moved
            if wait.from_memory and stale:
                self.memory, self.config_read_at = await CiMemory.of(ctx), now
                await self.memory.note(self.names)
            wait = self._wait(await self.memory.look_back(seen.rules), seen, now)
        if wait.seconds > 0:
            self.due = now + wait.seconds
            return ci.Pending(wait.on)
        await self.memory.update(lambda known: self._learnt(known, seen, wait))
        self.settled, self.due = state if isinstance(state, ci.Green) else ci.Absent(), None
        return self.settled

    def _wait(self, known: KnownChecks, seen: PrSnapshot, now: float) -> Wait:
        ctx, age = self.ctx, now - (self.pushed_at or 0)
        poll, grace = ctx.settings.forge.poll, ctx.settings.ci.grace
        if not isinstance(self.last, ci.Green):
            return wait_when_absent(known, ctx.dispatcher.name, age=age, waited=now, grace=grace)
        if ctx.settings.pr.draft or ctx.node.adopt:
            # What a draft skipped shows as passed, under the same names, until it runs again.
            known = known.model_copy(update={"complete": False})
        names, green_for = names_of(seen.checks), now - self.changed_at
        return wait_when_green(known, names, age=age, green_for=green_for, poll=poll, grace=grace)

    def _learnt(self, known: KnownChecks, seen: PrSnapshot, wait: Wait) -> KnownChecks:
        names = names_of(seen.checks)
        after = known.having_passed(self.ctx.head, names, time.time(), self.ctx.settings.ci.grace)
        if wait.from_memory or seen.pull.draft:  # neither shows that no other check comes
            return after
        if known.names:
            after.complete |= known.names <= names  # one that it lacks may have others after it
        elif not self.memory.configured:
            after.absent_in = self.ctx.dispatcher.name
        return after

    async def _note_duration(self, seconds: float, *, at_most: bool) -> None:
        """`at_most`: CI had ended before the review, at a time that nobody saw."""

        def timed(known: KnownChecks) -> KnownChecks:
            took = min(seconds, known.seconds or seconds) if at_most else seconds
            return known.model_copy(update={"seconds": took})

        await self.memory.update(timed)
