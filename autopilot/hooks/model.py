"""A firing: one hook, on one occasion, and what came of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from autopilot.core.base import Stored
from autopilot.core.cost import Cost
from autopilot.core.hooks import GATES, Hook, HookEvent
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop
from autopilot.core.text import one_line

HookStatus = Literal[
    "asked",  # in the inbox
    "running",
    "left",  # a background command, which its run did not wait for
    "waiting",  # for a person or a usage limit; the next run carries it on
    "ran",
    "failed",
    "pending",  # it cannot be run here
    "skipped",  # its condition, a person's no, or the end of a chain
]

CONDITIONS: dict[str, Callable[[NodeState], object]] = {
    "has_changes": lambda record: record.patch,
    "has_findings": lambda record: record.findings,
    "has_flags": lambda record: record.flags or record.strays,
    "was_repaired": lambda record: record.repairs_total,
}


@dataclass(frozen=True)
class HookResult:
    status: Literal["ran", "failed", "waiting", "pending", "skipped"]
    detail: str = ""


class HookRun(Stored):
    version: int = 1
    id: str
    event_id: str
    occasion: HookEvent
    hook: Hook
    at: float
    status: HookStatus = "running"
    detail: str = ""
    attempt: int = 1  # part of its job's id
    turn: str = ""  # of the work that it last held up
    until: float | None = None  # when a usage limit that it waits for ends
    job: str | None = None
    cost_usd: float | None = None
    unpriced_jobs: int = 0

    @property
    def cost(self) -> Cost:
        return Cost(self.cost_usd, self.unpriced_jobs)

    @property
    def is_gate(self) -> bool:
        return self.hook.mode == "auto" and self.occasion.event in GATES

    @property
    def name(self) -> str:
        return f"{self.occasion.event} hook `{one_line(self.hook.label, 80)}`"

    @property
    def stop(self) -> Stop | None:
        """What it means for the work that was to follow."""
        if not self.is_gate or self.status in ("ran", "pending", "skipped"):
            return None
        if self.status != "waiting":
            return Stop(kind="blocked", reason=f"the {self.name} failed: {self.detail}")
        reason = f"the {self.name} waits: {self.detail}"
        return Stop(kind="wait" if self.until else "person", reason=reason, until=self.until)


def condition_error(condition: str | None, records: Iterable[NodeState]) -> str | None:
    """Why a hook does not fire. A condition holds if it does for any of the PRs or tasks."""
    if condition in (None, "always"):
        return None
    if condition not in CONDITIONS:
        known = ", ".join(("always", *CONDITIONS))
        return f"the condition {condition!r} is unknown, and so never true. Known: {known}"
    return None if any(map(CONDITIONS[condition], records)) else f"{condition} does not hold"
