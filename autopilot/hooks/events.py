"""Which events a change to a PR's record amounts to."""

from collections.abc import Mapping

from autopilot.core.hooks import HookEvent
from autopilot.core.plan import Plan, Pr
from autopilot.core.state import NodeState
from autopilot.core.transitions import BY_HAND


def events_of(pr: Pr, before: NodeState, after: NodeState) -> list[HookEvent]:
    facts, found = pr_facts(pr, after), []
    if after.number and after.number != before.number and after.published:
        found.append(HookEvent(event="pr_opened", node=pr.id, key=str(after.number), facts=facts))
    # A merge that is only confirmed, or found again after the state was lost, is no news.
    if _landed_soundly(after) and not _landed_soundly(before) and before.head and after.number:
        found.append(HookEvent(event="pr_merged", node=pr.id, facts=facts))
    if _has_failed(after) and not _has_failed(before):
        failed = facts | {"error": after.error}
        found.append(HookEvent(event="on_error", node=pr.id, key=str(after.seq), facts=failed))
    return found


def pr_facts(pr: Pr, record: NodeState) -> dict[str, object]:
    return {"pr": _described(pr, record)}


def plan_facts(plan: Plan, records: Mapping[str, NodeState]) -> dict[str, object]:
    prs = [_described(pr, records.get(id) or NodeState()) for id, pr in plan.prs.items()]
    return {"name": plan.name, "prs": prs}


def _has_failed(record: NodeState) -> bool:
    """Under `on_failure: skip`, a task that fails is skipped for a cause of its own."""
    blameless = record.skipped_for or record.excused or record.error in (None, BY_HAND)
    return record.status == "blocked" or (record.status == "skipped" and not blameless)


def _landed_soundly(record: NodeState) -> bool:
    return record.landed is not None and not record.landed_untested


def _described(pr: Pr, record: NodeState) -> dict[str, object]:
    known = record.model_dump(include={"status", "number", "url", "base", "head", "landed"})
    return {"id": pr.id, "title": pr.title, "branch": pr.branch, **known}
