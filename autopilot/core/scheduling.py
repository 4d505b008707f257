"""Decisions about a plan as a whole: what starts, what is skipped, how it stands."""

from collections.abc import Collection, Iterator, Mapping

from autopilot.core import graph
from autopilot.core.base import Sha
from autopilot.core.outcomes import Outcome, Reopened, Skipped
from autopilot.core.plan import Plan, Pr, for_ordering
from autopilot.core.state import NodeState, PlanStatus

Records = Mapping[str, NodeState]
Work = tuple[Sha, Sha]  # a base and a head


class StartOrder:
    def __init__(
        self, plan: Plan, *, waves: bool = False, stack: bool = False, shared: Collection[str] = ()
    ) -> None:
        prs = for_ordering(plan.prs.values(), shared)
        self._prs = graph.by_urgency(prs)
        self._barriers = graph.waves(prs) if waves else None
        self._stack = stack

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[Pr]:
        """The PRs to start now. `started` count as active, whatever their records say so far."""
        if slots <= 0:
            return []
        merged = {id for id, record in records.items() if record.settled}
        # These claim no files meanwhile, or the work that they wait for could not be done again.
        held_up = waiting_for_missing_work(self._prs, records)
        prs = [pr for pr in self._prs if pr.id not in held_up] if held_up else self._prs
        active = [
            pr
            for pr in prs
            if records[pr.id].active or (pr.id in started and not records[pr.id].finished)
        ]
        if any(records[pr.id].parents for pr in active):
            # Nor may a child's claims keep a parent that was amended or retried from going on.
            pending = (id for id, record in records.items() if record.status == "pending")
            behind = graph.dependants(prs, *pending)
            active = [pr for pr in active if pr.id not in behind]
        wave = self._current_wave(records)
        waiting = [
            pr
            for pr in prs
            if records[pr.id].status == "pending"
            and not records[pr.id].stop
            and pr.id not in started
            and (wave is None or pr.id in wave)
        ]
        chosen = graph.ready(waiting, merged, active, slots)
        for pr in waiting if self._stack else ():
            if len(chosen) < slots and self._may_start_before_merges(pr, records):
                ancestors = graph.ancestors(self._prs, pr.id)
                others = [other for other in [*active, *chosen] if other.id not in ancestors]
                chosen += graph.ready([pr], ancestors, others)
        return chosen

    def stack_parent(self, pr: Pr, records: Records) -> str | None:
        """The one unmerged dependency on whose branch `pr` may sit."""
        parents = unmerged(pr, records)
        if not self._stack or len(parents) != 1 or not stack_tip(records[parents[0]]):
            return None
        # The parent's branch holds the work of its own ancestors, but perhaps of no other PR.
        held = {*parents, *graph.ancestors(self._prs, *parents)}
        return parents[0] if held.issuperset(pr.depends_on) else None

    def _may_start_before_merges(self, pr: Pr, records: Records) -> bool:
        return bool(self.stack_parent(pr, records) or work_to_start_on(self._prs, pr, records))

    def _current_wave(self, records: Records) -> list[str] | None:
        if self._barriers is None:
            return None
        return next((w for w in self._barriers if not all(records[id].finished for id in w)), [])


def unmerged(pr: Pr, records: Records) -> list[str]:
    return [id for id in pr.depends_on if not records[id].settled]


def stack_tip(parent: NodeState) -> Sha | None:
    """The commit for a child to sit on: the one that is published, or is about to be."""
    if not parent.active or parent.missing:
        return None
    return parent.published or (parent.head if _checked_work(parent) else None)


def work_to_start_on(prs: Collection[Pr], pr: Pr, records: Records) -> dict[str, Work]:
    """For an early start: that of each unmerged ancestor, in order. Empty if it must wait."""
    record, parents = records[pr.id], unmerged(pr, records)
    if record.head or record.no_early_start or not parents:
        return {}
    if not all(_checked_work(records[id]) for id in parents):  # most PRs, and quick to tell
        return {}
    ids = [id for id in graph.ancestors(prs, pr.id) if not records[id].settled]
    ids.sort(key=lambda id: (len(graph.ancestors(prs, id)), id))
    works = {id: work for id in ids if (work := _checked_work(records[id]))}
    return works if len(works) == len(ids) else {}


def _checked_work(record: NodeState) -> Work | None:
    passed = record.active and not record.missing and record.evidence.checked == record.head
    return (record.base, record.head) if passed and record.base and record.head else None


def waiting_for_missing_work(prs: Collection[Pr], records: Records) -> set[str]:
    """The PRs that depend, even by way of a merged one, on work that has left the base."""
    gone = [id for id, r in records.items() if (r.missing or r.started_over) and not r.settled]
    return graph.dependants(prs, *gone) if gone else set()


def propagate_skips(plan: Plan, records: Records) -> Iterator[tuple[str, Outcome]]:
    """Skips what depends on a PR that will not merge, and reopens it once that PR may again."""
    ended = {id for id, record in records.items() if record.status in ("blocked", "skipped")}
    reverting = {id for id, record in records.items() if record.reverting}
    lost = {id for id in ended if not records[id].settled} | reverting
    gone = [id for id in sorted(lost) if records[id].missing or records[id].started_over]
    indirect = {each: id for id in gone for each in graph.dependants(plan.prs.values(), id)}
    for pr in plan.prs.values() if ended or reverting else ():
        record = records[pr.id]
        cause = next((id for id in pr.depends_on if id in lost), indirect.get(pr.id))
        if cause and not (record.finished or record.claimed or record.reverting):
            reverted = cause in reverting or records[cause].reverted
            why = f"it depends on {cause}, which a revert takes back" if reverted else None
            yield pr.id, Skipped(cause, why)
        elif not cause and record.status == "skipped" and record.skipped_for:
            yield pr.id, Reopened()


def control_error(plan: Plan, records: Records, action: str, id: str) -> str | None:
    """Why a `retry` or `skip` of this PR makes no sense now."""
    if id not in records:
        return f"this plan has no PR {id!r}. Its PRs: {', '.join(records)}"
    record = records[id]
    for each in (id, *(plan.prs[id].depends_on if action == "retry" else ())):
        if run := records[each].reverting:
            return f"{each} is being reverted. See `autopilot status {run}`"
    if record.status == "merged" and not (action == "retry" and record.parked):
        return f"{id} has merged already"
    if record.merging:
        return f"{id} is being merged. Run the plan to learn how that ended"
    lost = [d for d in plan.prs[id].depends_on if records[d].finished and not records[d].settled]
    if action == "retry" and lost:
        return f"{id} depends on {lost[0]}, which is {records[lost[0]].status}. Retry that instead"
    return None


def plan_status(records: Collection[NodeState]) -> PlanStatus:
    if any(record.parked or record.landed_untested or not record.finished for record in records):
        return "in_progress"
    whole = all(
        record.status == "merged" or record.excused or record.left_open for record in records
    )
    return "done" if whole else "blocked"
