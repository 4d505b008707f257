"""Every loop has a bound. These say when one is reached, in words for the user."""

import hashlib
import re

from autopilot.core.base import show_duration
from autopilot.core.lifecycle import Policy
from autopilot.core.state import Failure, NodeState
from autopilot.core.text import counted, one_line

# What differs between two runs of the same failure: timings, clocks, addresses, scratch folders.
_INCIDENTAL = re.compile(
    r"\d+(\.\d+)? ?(ms|s|secs?|seconds)\b|\d\d:\d\d:\d\d\S*|0x[0-9a-f]+|/(tmp|worktrees)/[^/\s]+"
)
MAX_CONFLICTS = 20
_MAX_RECENT_FAILURES = 5
_ERROR_LINE = re.compile(r"error|fail|assert|denied|missing|not found", re.IGNORECASE)
_SUMMARY_LINE = re.compile(r"\d+ (failed|errors?)\b|^[-=_]{3}", re.IGNORECASE)


def fingerprint(failure: Failure) -> str:
    text = _INCIDENTAL.sub("", f"{failure.summary}\n{failure.evidence}")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def with_recent_failure(recent_failures: list[str], failure: Failure) -> list[str]:
    """Adds the most informative line of its output, if it has any."""
    if failure.kind in ("conflict", "review") or not (line := key_line(failure.evidence)):
        return recent_failures
    return list(dict.fromkeys([*recent_failures, line]))[-_MAX_RECENT_FAILURES:]


def key_line(output: str) -> str:
    lines = [line for line in map(str.strip, output.splitlines()) if line]
    lines = [line for line in lines if not _SUMMARY_LINE.search(line)]
    return one_line(next(filter(_ERROR_LINE.search, lines), lines[-1])) if lines else ""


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


def out_of_conflicts(record: NodeState, policy: Policy) -> str | None:
    if record.conflicts >= MAX_CONFLICTS:
        return f"it has met {record.conflicts} conflicts; list files that all edit under `shared`"
    return out_of_time(record, policy)


def out_of_rounds(record: NodeState, policy: Policy) -> str | None:
    if record.rounds >= policy.round_cap(record.size):
        return f"review did not settle in {counted(record.rounds, 'round')}"
    return out_of_time(record, policy)
