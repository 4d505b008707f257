"""What has happened to a plan's PRs, in words for the planner and the judge."""

from autopilot.core.briefing import decisions, said_about
from autopilot.core.handoff import Handoff
from autopilot.core.state import NodeState, State
from autopilot.core.text import start_of, tail

_MAX_HISTORY, _MAX_EVIDENCE, _MAX_ALL = 16_000, 6_000, 40_000  # characters
_MIN_SHARE = 600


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


def authors_say(state: State) -> str:
    """For the judge. Each PR has its share, so that a wordy one cannot crowd out the others."""
    parts, share = [], max(_MAX_ALL // len(state.prs), _MIN_SHARE)
    for id, record in state.prs.items():
        owner, handoff = decisions(record), record.handoff or Handoff()
        if record.status == "merged":
            gaps = [f"Left undone: {item}" for item in handoff.left_undone]
            lines = dict.fromkeys([*owner, *gaps, *_told(record)])
            heading = f"{id}, commit {(record.landed or '')[:12]}: {record.title}"
            parts.append(start_of("\n  ".join([heading, *lines]), share))
        elif owner:
            parts.append(start_of("\n  ".join([f"{id}, which was dropped", *owner]), share))
    return start_of("\n".join(parts), 4 * _MAX_ALL)


def _told(record: NodeState) -> list[str]:
    return [line for _, lines in said_about(record) for line in lines]
