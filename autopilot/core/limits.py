"""Every loop has a bound. These say when one is reached, in words for the user."""

import hashlib
import re

from autopilot.core.base import show_duration
from autopilot.core.lifecycle import Policy
from autopilot.core.state import Failure, NodeState
from autopilot.core.text import counted

# What differs between two runs of the same failure: timings, clocks, addresses, scratch folders.
_INCIDENTAL = re.compile(
    r"\d+(\.\d+)? ?(ms|s|secs?|seconds)\b|\d\d:\d\d:\d\d\S*|0x[0-9a-f]+|/(tmp|worktrees)/[^/\s]+"
)


def fingerprint(failure: Failure) -> str:
    text = _INCIDENTAL.sub("", f"{failure.summary}\n{failure.evidence}")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def seconds_left(record: NodeState, policy: Policy) -> float | None:
    limit = policy.max_wall_seconds
    return None if limit is None else limit - record.active_seconds


def out_of_time(record: NodeState, policy: Policy) -> str | None:
    left = seconds_left(record, policy)
    if left is not None and left <= 0:
        return f"it has used its max_wall_seconds ({show_duration(record.active_seconds)} active)"
    return None


def out_of_repairs(record: NodeState, failure: Failure, policy: Policy) -> str | None:
    if record.repairs >= policy.repairs:
        return f"still failing after {counted(record.repairs, 'repair')}"
    # A command that fails in silence looks the same however much nearer it is to passing.
    repeats_allowed = 0 if failure.evidence.strip() or failure.kind != "check" else 1
    if record.failures_seen.count(fingerprint(failure)) > repeats_allowed:
        return "no progress: the same failure came back after a repair"
    return out_of_time(record, policy)


def out_of_rounds(record: NodeState, policy: Policy) -> str | None:
    if record.rounds >= policy.round_cap(record.size):
        return f"review did not settle in {counted(record.rounds, 'round')}"
    return out_of_time(record, policy)
