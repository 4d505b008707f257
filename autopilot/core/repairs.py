"""Counts a PR's repairs. Each is charged as it begins, and given back if it settles a conflict."""

from typing import get_args

from autopilot.core import limits
from autopilot.core.lifecycle import Policy
from autopilot.core.state import Failure, Gate, NodeState

_GATES: tuple[Gate, ...] = get_args(Gate)


def charge(record: NodeState, failure: Failure, policy: Policy) -> str | None:
    """Makes the failure the record's. Returns the bound that forbids a repair, if one does."""
    # A new conflict is no fault of the PR's, so earlier repairs do not stand in its way.
    new_conflict = failure.kind == "conflict" and not record.failure and policy.repairs > 0
    record.failure = failure
    record.recent_failures = limits.with_recent_failure(record.recent_failures, failure)
    if failure.kind == "protected":
        record.sent_back = True
        return None
    if new_conflict:
        bound = limits.out_of_conflicts(record, policy)
    else:
        bound = limits.out_of_repairs(record, failure, policy)
    if not bound:
        record.conflicts += new_conflict
        record.repairs += 1
        record.repairs_total += 1
        record.failures_seen.append(limits.fingerprint(failure))
        record.stuck_at = max(failure.gate, record.stuck_at or "check", key=_GATES.index)
    return bound


def conflict_settled(record: NodeState, *, review_voided: bool) -> None:
    """A review that had passed and must now be repeated does not use up a round either."""
    record.repairs = max(record.repairs - 1, 0)
    if review_voided and not record.open_findings:
        record.rounds = max(record.rounds - 1, 0)
    if not record.repairs:
        _end_row(record)


def gate_passed(record: NodeState, gate: Gate) -> None:
    if record.patch and record.evidence.left_to_review == record.patch:
        return  # its check is not over until the judged criteria have passed
    if record.stuck_at and _GATES.index(gate) >= _GATES.index(record.stuck_at):
        _end_row(record)


def _end_row(record: NodeState) -> None:
    record.repairs, record.stuck_at, record.failures_seen = 0, None, []
