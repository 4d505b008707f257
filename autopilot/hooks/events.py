"""The hook events that a change to a node's record causes, and the facts that they carry."""

from collections.abc import Mapping

from autopilot.core.hooks import HookEvent
from autopilot.core.plan import Node, WorkGraph
from autopilot.core.state import NodeState


def events_of(node: Node, before: NodeState, after: NodeState) -> list[HookEvent]:
    facts, found = node_facts(node, after), []
    if after.number and after.number != before.number and after.published:
        found.append(HookEvent(name="pr_opened", node=node.id, key=str(after.number), facts=facts))
    # A merge that is only confirmed, or found again after the state was lost, fires no event.
    newly_merged = _merged_and_tested(after) and not _merged_and_tested(before)
    if newly_merged and before.head and after.number:
        found.append(HookEvent(name="pr_merged", node=node.id, facts=facts))
    if _has_failed(after) and not _has_failed(before):
        failed = facts | {"error": after.error}
        found.append(HookEvent(name="on_error", node=node.id, key=str(after.seq), facts=failed))
    return found


def node_facts(node: Node, record: NodeState) -> dict[str, object]:
    return {"pr": _described(node, record)}


def graph_facts(graph: WorkGraph, records: Mapping[str, NodeState]) -> dict[str, object]:
    prs = [_described(node, records.get(id) or NodeState()) for id, node in graph.nodes.items()]
    return {"name": graph.name, "prs": prs}


def _has_failed(record: NodeState) -> bool:
    """Under `on_failure: skip`, a failed task is marked as skipped, and that counts too."""
    other_cause = record.skipped_for or record.excused or record.skipped_by_hand or not record.error
    return record.status == "blocked" or (record.status == "skipped" and not other_cause)


def _merged_and_tested(record: NodeState) -> bool:
    return record.landed is not None and not record.landed_untested


def _described(node: Node, record: NodeState) -> dict[str, object]:
    known = record.model_dump(include={"status", "number", "url", "base", "head", "landed"})
    return {"id": node.id, "title": node.title, "branch": node.branch, **known}
