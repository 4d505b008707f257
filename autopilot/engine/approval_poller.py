"""For a node that waits for a person: what their reply means, and when to recheck without one."""

import time
from dataclasses import dataclass

from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.outcomes import Answered, Outcome, Rejected, Resumed
from autopilot.core.stops import Stop
from autopilot.core.text import one_line, printable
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
        approved, said = item.reply.approved, self._ctx.secrets.mask(printable(item.reply.note))
        if item.from_agent and approved:
            return Answered(said)
        if not item.from_agent and (item.kind == "notice" or not approved):
            self._ctx.inbox.close(item.id)
        verb, about = "approving" if approved else "rejecting", one_line(item.question)
        note = f'On {verb} "{about}": {said}' if said.strip() else ""
        if not approved:
            return Rejected(f"rejected by a person: {one_line(said or item.question, 2000)}", note)
        clear_refused_logins()
        self._ctx.verifier.forget_failures()
        return Resumed(note)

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
