"""When a PR that waits for a person is looked at again."""

import time
from dataclasses import dataclass

from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.outcomes import Outcome, Resumed
from autopilot.core.stops import Stop
from autopilot.engine.context import Workshop

_SLOWEST = 600


@dataclass
class _Visits:
    next_at: float
    interval: float
    item: str | None


class ApprovalPoller:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._visits: dict[str, _Visits] = {}

    def answered(self, stop: Stop) -> Outcome | None:
        """What a person's answer to this stop comes to, if they have given one."""
        item = self._shop.inbox.get(stop.item) if stop.item else None
        if item is None or item.reply is None:
            return None
        if item.kind == "notice" or not item.reply.approved:
            self._shop.inbox.remove(item.id)
        if not item.reply.approved:
            why = item.reply.note or item.question
            return Stop(kind="blocked", reason=f"rejected by a person: {why}")
        clear_refused_logins()
        self._shop.verifier.forget_failures()
        return Resumed()

    def due(self, id: str, stop: Stop) -> bool:
        """People also act without answering: they merge on the forge, or clear a checkout."""
        now, visits = time.monotonic(), self._visits.get(id)
        if visits is None or visits.item != stop.item:
            poll = self._shop.outfit.project.settings.forge.poll
            visits = self._visits[id] = _Visits(now + poll, poll, stop.item)
        if now < visits.next_at:
            return False
        visits.interval = min(visits.interval * 1.3, max(_SLOWEST, visits.interval))
        visits.next_at = now + visits.interval
        return True
