"""For a node that waits for a person: what their reply means, and when to recheck without one."""

import time
from dataclasses import dataclass

from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.outcomes import Outcome, Resumed
from autopilot.core.stops import Stop
from autopilot.engine.context import RunContext

_LONGEST_INTERVAL = 600


@dataclass
class _Recheck:
    at: float
    interval: float
    item: str | None


class ApprovalPoller:
    def __init__(self, ctx: RunContext) -> None:
        self._ctx = ctx
        self._rechecks: dict[str, _Recheck] = {}

    def answered(self, stop: Stop) -> Outcome | None:
        item = self._ctx.inbox.get(stop.item) if stop.item else None
        if item is None or item.reply is None:
            return None
        if item.kind == "notice" or not item.reply.approved:
            self._ctx.inbox.close(item.id)
        if not item.reply.approved:
            why = item.reply.note or item.question
            return Stop(kind="blocked", reason=f"rejected by a person: {why}")
        clear_refused_logins()
        self._ctx.verifier.forget_failures()
        return Resumed()

    def recheck_is_due(self, id: str, stop: Stop) -> bool:
        """People also act without answering: they merge on the forge, or clear a checkout."""
        now, recheck = time.monotonic(), self._rechecks.get(id)
        if recheck is None or recheck.item != stop.item:
            poll = self._ctx.settings.forge.poll
            recheck = self._rechecks[id] = _Recheck(now + poll, poll, stop.item)
        if now < recheck.at:
            return False
        recheck.interval = min(recheck.interval * 1.3, max(_LONGEST_INTERVAL, recheck.interval))
        recheck.at = now + recheck.interval
        return True
