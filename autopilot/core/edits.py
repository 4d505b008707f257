"""What new work, and its author's hand-off, do to a PR.

These change the record that they are given.
"""

from autopilot.core import blocking, notes, repairs, reviews
from autopilot.core import outcomes as o
from autopilot.core.handoff import Reported
from autopilot.core.lifecycle import Policy
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop

_MAX_REVISIONS = 20


def reported(record: NodeState, outcome: Reported) -> None:
    if revision := outcome.revision(record.handoff):
        record.revisions = [*record.revisions, revision][-_MAX_REVISIONS:]
    record.handoff = outcome.handoff(record.handoff)
    for finding in record.optional_findings if outcome.cause else ():
        finding.offered = True


def edited(record: NodeState, policy: Policy, outcome: o.Edited) -> Stop | None:
    """Returns the stop, if there is still no work at all."""
    change = outcome.change
    failure, moved = record.failure, change.head != record.head
    given_findings = record.findings_to_answer
    stale = change.tree in record.trees_seen or not moved
    if record.draft and change.base != record.base:
        stale = False  # a conflict may rightly be settled by keeping our side whole
    all_declined = all(f.id in outcome.declined and not f.upheld for f in record.open_findings)
    excused = failure.kind == "protected" if failure else all_declined
    excused |= bool(record.rework)  # it may rightly find that nothing needs to change
    subject = failure.summary if failure else next(map(str, record.open_findings), "")
    if notes.is_sent_back(record) and record.patch and change.patch == record.patch:
        record.flag(notes.CHANGED_NOTHING)
    if failure and failure.kind == "conflict" and not stale:
        voided = record.evidence.reviewed == record.patch != change.patch
        repairs.conflict_settled(record, review_voided=voided)

    add_author(record, outcome.agent)
    move_to(record, change)
    if not record.implemented:
        record.implemented, record.failure = change.patch is not None, None
        if change.patch is None:
            return Stop(kind="retry", reason="the agent changed nothing")
    elif stale and not excused:
        blocking.block(
            record, policy, "no progress: the repair changed nothing new", subject, escalable=True
        )
    else:
        if given_findings:
            reviews.answer_findings(record, outcome.declined)
            record.evidence.reviewed = None  # so that the reviewer hears the reasons
        record.failure = None
    if change.patch is not None:
        record.trees_seen.append(change.tree)
        record.rework = []
    return None


def move_to(record: NodeState, change: o.Change) -> None:
    if change.patch != record.patch:
        record.equivalent_heads, record.verdicts = [], []
    if change.head not in record.equivalent_heads:
        record.equivalent_heads.append(change.head)
    record.base, record.head, record.patch = change.base, change.head, change.patch
    record.draft = None


def add_author(record: NodeState, agent: str | None) -> None:
    if agent and agent not in record.authors:
        record.authors.append(agent)
