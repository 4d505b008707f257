"""What has happened to a plan's PRs, in words for the planner and the judge."""

from autopilot.core.briefing import said_about
from autopilot.core.plan import Plan
from autopilot.core.scheduling import Records
from autopilot.core.state import NodeState
from autopilot.core.text import start_of, tail

_MAX_HISTORY, _MAX_EVIDENCE, _MAX_ALL = 16_000, 6_000, 40_000  # characters


def history_of(record: NodeState) -> str:
    """For the planner."""
    failure = record.failure if record.status != "merged" else None
    parts = [
        *([f"It stopped: {why}"] if (why := record.awaits_amendment or record.error) else []),
        *(f"Tech-vetting: {each}" for each in record.objections if record.status != "merged"),
        *([f"Failed: {failure.summary}", tail(failure.evidence, _MAX_EVIDENCE)] if failure else []),
        *(f"Review, still open: {finding}" for finding in record.open_findings),
        *_told(record),
    ]
    return start_of("\n".join(filter(None, parts)), _MAX_HISTORY)


def authors_say(plan: Plan, records: Records) -> str:
    """For the judge."""
    parts = []
    for id, pr in plan.prs.items():
        parts.append(f"{id}, commit {(records[id].landed or '')[:12]}: {pr.title}")
        parts += [f"  {line}" for line in _told(records[id])]
    return start_of("\n".join(parts), _MAX_ALL)


def _told(record: NodeState) -> list[str]:
    return [line for _, lines in said_about(record) for line in lines]
