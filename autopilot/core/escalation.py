"""`roles.escalate` gets one try at a PR that its own agents could not finish.

These change the record that they are given.
"""

from autopilot.core import limits
from autopilot.core.lifecycle import Policy
from autopilot.core.state import Escalation, NodeState


def begin(record: NodeState, reason: str, policy: Policy) -> bool:
    """Whether the PR goes on, to that try. Call it only where a better edit could help."""
    if not (policy.escalates and record.active) or record.awaits_amendment:
        return False
    if record.escalation == "used" or limits.out_of_time(record, policy):
        return False
    if record.escalation is None:
        record.escalation = "due"
        record.escalations.append(Escalation(reason=reason, after=list(record.authors)))
        record.session = None  # the conversation that got stuck would only mislead
        record.repairs_total += record.failure is not None  # no bound has charged this repair
        record.retry_count = 0  # or the first hiccup at a gate would waste its work
    return True


def use(record: NodeState, agent: str, *, interrupted: bool) -> bool:
    """An agent has had a turn at editing. Returns whether that has used up the one try."""
    if record.escalation != "due":
        return False
    record.escalations[-1].agent = agent  # its edits are kept however its turn ended
    if not interrupted:
        record.escalation = "used"
    return not interrupted


def reset(record: NodeState) -> None:
    """With the other bounds. A try that no agent began leaves no trace."""
    record.escalation = None
    record.escalations = [each for each in record.escalations if each.agent]
