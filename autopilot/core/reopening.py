"""How `retry` and an amendment give a PR a new start.

These change the record that they are given.
"""

from autopilot.core import escalation, notes
from autopilot.core.state import Evidence, NodeState


def amended(record: NodeState, reason: str) -> None:
    if record.status == "merged":
        return
    if not (record.vetoed or record.merging):
        record.status = "pending"  # it may have new dependencies and claims
        _reset_bounds(record)
    record.evidence, record.verdicts, record.criteria_digest = Evidence(), [], None
    record.approach = "" if record.implemented and record.approach else None
    record.objections, record.session, record.planned = [], None, None
    record.behind = record.head is not None
    record.forge_stale |= record.published is not None
    if record.patch or record.draft or record.worktree:
        record.rework.append(reason)


def reopened(record: NodeState, note: str) -> None:
    note = note.strip()
    notes.keep(record, note)
    if note and record.status == "merged":
        record.flag(notes.MERGED_TOO_SOON)
    elif note:
        notes.send_back(record, note)
    # The question of one that was only skipped is asked again.
    if note or record.status != "skipped":
        notes.answer(record, note)
    if record.status != "merged":
        # Even one with commits waits to be scheduled, since its claims were released.
        record.status, record.reopened, record.reverted = "pending", True, None
    _reset_bounds(record)


def _reset_bounds(record: NodeState) -> None:
    record.retried = record.excused = record.skipped_by_hand = False
    record.replaced_by = record.awaits_amendment = None
    record.stop = record.error = record.skipped_for = record.failure = record.stuck_at = None
    record.retry_count = record.repairs = record.conflicts = record.rounds = 0
    record.active_seconds = 0
    record.failures_seen, record.trees_seen, record.lapsed = [], [], []
    record.passed_over = []
    escalation.reset(record)
    if record.approach is None:
        record.objections = []
    record.evidence = Evidence(
        judged=record.evidence.judged,
        reviewed=None if record.open_findings else record.evidence.reviewed,
        approved=record.evidence.approved,
    )
    for finding in record.open_findings:
        finding.status = "open" if finding.source else "addressed"
