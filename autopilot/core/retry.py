"""The one retry policy: whether stopped work is tried again, and how long a back-off lasts."""

from dataclasses import dataclass, replace

from autopilot.core.base import show_duration
from autopilot.core.stops import Stop
from autopilot.core.text import counted, one_line


@dataclass(frozen=True)
class Tries:
    """What one piece of work has used of its bounds."""

    failures: int = 0
    waiting_since: float | None = None
    passed_over: tuple[str, ...] = ()  # agents that used up their tries


@dataclass(frozen=True)
class RetryPolicy:
    retries: int = 2
    max_wait: float = 12 * 3600
    escalates: bool = False  # `roles.escalate` gets a try before a PR is given up

    def decide(self, stop: Stop, tries: Tries, now: float) -> tuple[Stop, Tries]:
        """The same stop while a bound allows it. Past one, a stop that ends the work."""
        if stop.kind == "retry":
            if tries.failures < self.retries:
                return stop, replace(tries, failures=tries.failures + 1)
            if stop.agent and stop.agent not in tries.passed_over:
                return stop, Tries(0, tries.waiting_since, (*tries.passed_over, stop.agent))
            attempts = counted(tries.failures + 1, "attempt")
            reason = f"gave up after {attempts}: {one_line(stop.reason, 400)}"
            return Stop(kind="blocked", reason=reason, amendable=True), tries
        if stop.kind == "wait":
            since = tries.waiting_since or now
            tries = replace(tries, waiting_since=since)
            # A wait that cannot end in time goes to a person from the start.
            if max(now, stop.until or now) - since > self.max_wait:
                limit = f"the wait would pass limits.max_wait ({show_duration(self.max_wait)})"
                stop = Stop(kind="person", reason=f"{stop.reason}; {limit}", until=stop.until)
        return stop, tries


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Seconds to wait after this many earlier failures in a row: twice as long each time."""
    return min(first * 2.0 ** min(failures, 32), longest)
