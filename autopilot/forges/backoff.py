"""One pause, shared by all requests to a forge that is down or rate-limited."""

import time
from collections.abc import Callable

from autopilot.core.retry import backoff
from autopilot.core.stops import Halt

Clock = Callable[[], float]

_LONGEST = 15 * 60  # a forge may ask for a longer one


class Backoff:
    def __init__(self, clock: Clock = time.time) -> None:
        self._clock = clock
        self._until = 0.0
        self._reason = ""
        self._last = 0.0

    def check(self) -> None:
        if self._clock() < self._until:
            raise Halt("wait", self._reason, until=self._until)

    def begin(self, reason: str, *, at_least: float = 2, until: float | None = None) -> Halt:
        """The Halt to raise. Without `until`, each pause in a row is twice as long as the last."""
        now = self._clock()
        if now >= self._until:  # failures that were under way together count once
            self._last = max(at_least, backoff(1, first=self._last, longest=_LONGEST))
            self._until = now + self._last if until is None else max(until, now + 1)
            self._reason = reason
        return Halt("wait", reason, until=self._until)

    def recovered(self) -> None:
        self._last = 0
