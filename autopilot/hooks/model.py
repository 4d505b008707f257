"""The rules of hooks, and the record of one hook fired for one event. No I/O."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from autopilot.core.base import Stored
from autopilot.core.cost import Cost
from autopilot.core.hooks import Hook, HookEvent, HookEventName, Hooks
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop
from autopilot.core.text import one_line

GATES: tuple[HookEventName, ...] = ("before_start", "before_merge")
_PR_EVENTS: tuple[HookEventName, ...] = ("pr_opened", "before_merge", "pr_merged")
CREATE_PR = "create-pr"
BUILT_IN = ("session-logger", "code-reviewer", "self-improving-agent", CREATE_PR)
MAX_DEPTH = 3  # of playbooks and skills that start one another


HookStatus = Literal[
    "asked",  # in the inbox
    "running",
    "left",  # a background command, which its run did not wait for
    "waiting",  # for a person or a usage limit; the next run resumes it
    "ran",
    "failed",
    "pending",  # it cannot be run here
    "skipped",  # its condition is false, a person rejected it, or its chain was cut
]

CONDITIONS: dict[str, Callable[[NodeState], object]] = {
    "has_changes": lambda record: record.patch,
    "has_findings": lambda record: record.findings,
    "has_flags": lambda record: record.flags or record.undeclared_edits,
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
    event: HookEvent = Field(alias="occasion")
    hook: Hook
    at: float
    status: HookStatus = "running"
    detail: str = ""
    attempt: int = 1  # part of its job's id
    passed_over: list[str] = Field(default_factory=list)  # agents that kept failing at it
    step: str = Field(default="", alias="turn")  # for a gate: the step that last waited for it
    until: float | None = None  # when a usage limit that it waits for ends
    job: str | None = None
    cost_usd: float | None = None
    unpriced_jobs: int = 0
    covered_usd: float = 0

    @property
    def cost(self) -> Cost:
        return Cost(self.cost_usd, self.unpriced_jobs, self.covered_usd)

    @property
    def is_gate(self) -> bool:
        return self.hook.mode == "auto" and self.event.name in GATES

    @property
    def name(self) -> str:
        return f"{self.event.name} hook `{one_line(self.hook.label, 80)}`"

    @property
    def stop(self) -> Stop | None:
        """For a gate that has not passed: how the start or merge that it guards must stop."""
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


def all_hooks(repository: Hooks, own: Hooks, *, by_hook: bool) -> Hooks:
    """Of the repository's hooks, a run that a hook started fires only those of a PR's events."""
    shared = {e: hooks for e, hooks in repository.items() if e in _PR_EVENTS or not by_hook}
    both = {event: shared.get(event, ()) + own.get(event, ()) for event in shared | own}
    return {event: hooks for event, hooks in both.items() if hooks}


def chain_error(chain: Sequence[str], name: str) -> str | None:
    """Why the playbook or skill `name` may not follow those that led to it."""
    path = " → ".join((*chain, name))
    if name in chain:
        return f"the cycle {path} was cut"
    if len(chain) >= MAX_DEPTH:
        return f"the chain {path} was cut: it is more than {MAX_DEPTH} deep"
    return None
