"""What the findings of vetting and review, and an author's answers to them, do to a PR.

These change the record that they are given.
"""

from autopilot.core import blocking, limits
from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Policy
from autopilot.core.state import NodeState, ReviewSummary


def vetted(record: NodeState, policy: Policy, outcome: o.Vetted) -> None:
    blockers = [finding for finding in outcome.findings if finding.severity == "blocker"]
    refused_before = any(finding.severity == "blocker" for finding in record.objections)
    record.objections, record.planned = outcome.findings, None
    if not blockers:
        record.approach = outcome.approach
    elif policy.amendable:
        blocking.block(record, policy, "tech-vetting refused its spec", blockers[0].text)
    elif refused_before:
        blocking.block(record, policy, "tech-vetting refused it twice", blockers[0].text)


def reviewed(record: NodeState, policy: Policy, outcome: o.Reviewed) -> None:
    record.findings = [finding.model_copy() for finding in outcome.findings]
    record.size, record.last_reviewed = outcome.size, outcome.read or record.last_reviewed
    record.evidence.reviewed, record.forge_stale = record.patch, True
    _summarise(record, outcome.new_round)
    if record.failed_in_review:
        return  # a failed verdict is charged as a repair, and not as a round too
    record.rounds += outcome.new_round
    if record.open_findings and (why := limits.out_of_rounds(record, policy)):
        blocking.block(record, policy, why, str(record.open_findings[0]), escalable=True)


def answer_findings(record: NodeState, declined: dict[str, str]) -> None:
    for finding in record.open_findings:
        if finding.id in declined and not finding.upheld:
            finding.status, finding.reply = "declined", declined[finding.id]
        else:
            # Nobody is asked again about a comment on the forge; the reply invites them to.
            finding.status = "fixed" if finding.source else "addressed"
    if record.findings:
        record.forge_stale = True
        _summarise(record)


def _summarise(record: NodeState, new_round: bool = False) -> None:
    summary = record.review_summary or ReviewSummary()
    statuses = [finding.status for finding in record.findings]
    summary.rounds += new_round
    summary.fixed = statuses.count("fixed")
    summary.pushed_back = statuses.count("declined") + statuses.count("refuted")
    record.review_summary = summary
