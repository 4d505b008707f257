"""What a stop does to a PR: another try, a wait, an escalation, an amendment or a block.

These change the record that they are given.
"""

from autopilot.core import escalation, limits
from autopilot.core.lifecycle import Policy
from autopilot.core.retry import Tries
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop
from autopilot.core.text import one_line


def stopped(
    record: NodeState, policy: Policy, stop: Stop, now: float, *, by_editor: bool, last_try: bool
) -> None:
    """`by_editor`: an editing agent has failed. `last_try`: it was the one escalated to."""
    if stop.kind == "retry" and (why := limits.out_of_time(record, policy)):
        block(record, policy, why, stop.reason)
        return
    if stop.kind == "retry" and last_try:
        block(record, policy, "the escalation failed too", stop.reason)
        return
    used = Tries(record.retry_count, record.waiting_since, tuple(record.passed_over))
    stop, used = policy.decide(stop, used, now)
    if list(used.passed_over) != record.passed_over:
        record.passed_over = list(used.passed_over)
        record.flag(f"{stop.reason}. It kept failing, so the next agent took over")
    record.retry_count, record.waiting_since = used.failures, used.waiting_since
    if stop.kind == "blocked":
        block(record, policy, stop.reason, amendable=stop.amendable, escalable=by_editor)
    elif stop.kind in ("wait", "person"):
        record.stop = stop
        record.error = stop.reason if record.parked else None


def block(
    record: NodeState,
    policy: Policy,
    why: str,
    detail: str = "",
    *,
    amendable: bool = True,
    escalable: bool = False,
) -> None:
    reason = f"{why}: {one_line(detail, 400)}" if detail else why
    if amendable and escalable and escalation.begin(record, reason, policy):
        return
    record.session = None  # whoever takes it up again starts afresh
    if amendable and policy.amendable and record.active and not record.awaits_amendment:
        record.awaits_amendment = reason
        return
    record.error, record.awaits_amendment = reason, None
    if record.status == "merged":  # nothing undoes a merge, so what is left is a person's
        record.stop = Stop(kind="person", reason=record.error)
    else:
        record.status, record.claimed = "blocked", None
        record.stop = Stop(kind="blocked", reason=record.error, amendable=amendable)
