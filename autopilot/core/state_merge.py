"""Merges the plan folder's state.json, which a person may edit, with the run's own copy."""

from autopilot.core.base import Stored
from autopilot.core.lifecycle import Policy
from autopilot.core.outcomes import Outcome, Reopened, Skipped
from autopilot.core.state import NodeState, State
from autopilot.core.stops import Stop
from autopilot.core.transitions import apply


def merge_states(visible: State | None, own: State | None) -> State:
    """The visible file is written first, so it is behind only if git rewound it."""
    if visible is None or (own is not None and visible.revision < own.revision):
        return own or State()
    ours = own.prs if own else {}
    # At the same revision the two were written alike, so a person made any difference.
    edited = own is not None and visible.revision == own.revision
    state = (own if own and edited else visible).model_copy(deep=True)
    _copy_unknown_keys(visible, state)
    for id, written in visible.prs.items():
        known = ours.get(id)
        record = state.prs[id] = _with_manual_edits(
            written, known if edited and known else written, known
        )
        _copy_unknown_keys(written, record)
    return state


def _with_manual_edits(
    written: NodeState, trusted: NodeState, known: NodeState | None
) -> NodeState:
    record = trusted.model_copy(deep=True)
    if record.head is None:
        record.worktree = None  # another tool's
    if written.status == "merged" and not (known and known.status == "merged"):
        record.claimed = known.status if known else "pending"
        record.status, record.stop = "review", None
        return record
    if trusted.status == "merged":
        return record
    was_stuck = trusted.status in ("blocked", "skipped") or (
        trusted.stop is not None and trusted.stop.kind == "blocked"
    )
    edits: list[Outcome] = []
    if not written.finished and was_stuck:
        edits = [Reopened()]
    elif written.status == "skipped" != trusted.status:
        edits = [Skipped()]
    elif written.status == "blocked" != trusted.status:
        edits = [Stop(kind="blocked", reason=written.error or "blocked by hand")]
    elif record.active and record.head is None and not record.claimed:
        record.status = "pending"  # begun by another tool; `prepare` finds its branch
    elif record.status == "skipped" and not record.seq:
        record.skipped_for = "a dependency"  # the only reason that the other tool has
    return apply(record, edits, Policy(), now=0)


def _copy_unknown_keys(source: Stored, target: Stored) -> None:
    for key, value in (source.model_extra or {}).items():
        if target.model_extra is not None:
            target.model_extra[key] = value
