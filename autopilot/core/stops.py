"""Why work stopped. The class of a stop decides what happens next."""

from typing import Literal

from autopilot.core.base import Stored

# "resume" is for work that was cut short from outside: it goes on at once, uncharged.
StopClass = Literal["resume", "wait", "retry", "person", "blocked"]


class Stop(Stored):
    kind: StopClass
    reason: str
    until: float | None = None  # wait: the epoch at which to try again
    item: str | None = None  # person: the inbox item, once there is one
    amendable: bool = False  # blocked: by a bound or an agent, so a changed spec may get it going
    agent: str | None = None  # retry: the one that failed, if the role has another to take over


class Halt(Exception):
    """Ends a step early. The loop that runs the step turns it into an outcome."""

    def __init__(
        self, kind: StopClass, reason: str, *, until: float | None = None, item: str | None = None
    ) -> None:
        super().__init__(reason)
        self.stop = Stop(kind=kind, reason=reason, until=until, item=item)

    @classmethod
    def of(cls, stop: Stop) -> "Halt":
        halt = cls(stop.kind, stop.reason)
        halt.stop = stop
        return halt
