"""Decisions about a playbook's run as a whole: which tasks start, and which never will."""

from collections.abc import Callable, Collection, Iterator

from autopilot.core import graph
from autopilot.core.lifecycle import Policy
from autopilot.core.outcomes import Outcome, Reopened, Skipped
from autopilot.core.scheduling import Records
from autopilot.core.state import NodeState
from autopilot.core.transitions import apply
from autopilot.playbooks.model import Playbook, Task


class TaskOrder:
    """Keeps no state of its own: each call reads `records` as they are then."""

    def __init__(self, playbook: Playbook, records: Records) -> None:
        self._fallbacks, self._records = playbook.fallbacks, records
        self._tasks = graph.by_urgency([t.depending_on(playbook.needs(t)) for t in playbook.tasks])

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[str]:
        done = {name for name in records if records[self.replacement(name)].status == "merged"}
        waiting = [
            task
            for task in self._tasks
            if records[task.name].status == "pending" and not records[task.name].stop
            if task.name not in started and self._is_needed(task)
        ]
        return [task.name for task in graph.ready(waiting, done, (), max(slots, 0))]

    def replacement(self, name: str) -> str:
        """The task whose result counts as this one's: itself, unless it fell back."""
        seen = {name}  # an edit to the playbook may have turned old fallbacks into a cycle
        while (other := self._records[name].replaced_by) in self._records and other not in seen:
            seen.add(name := other or name)
        return name

    def propagate_skips(self) -> Iterator[tuple[str, Outcome]]:
        """Skips each task that can no longer start, and reopens it once it can."""
        records = self._records
        any_stopped = any(record.status in ("blocked", "skipped") for record in records.values())
        if not (self._fallbacks or any_stopped):
            return
        blocked = next((name for name in records if records[name].status == "blocked"), None)
        started = {name for name, r in records.items() if r.active or r.status == "merged"}
        viable = started if blocked else self._expand(started, self._can_still_start)
        unused = self._expand(set(), self._is_unused)
        for task in self._tasks:
            record = records[task.name]
            if not _undecided(record):
                continue
            if task.name not in viable:
                skip = self._skip(task, blocked, viable, unused)
                if apply(record, [skip], Policy(), now=0) != record:
                    yield task.name, skip
            elif record.status == "skipped":
                yield task.name, Reopened()

    def control_error(self, action: str, name: str) -> str | None:
        if name not in self._records:
            return f"this playbook has no task {name!r}. Its tasks: {', '.join(self._records)}"
        record = self._records[name]
        if record.status == "merged" and not (action == "retry" and record.parked):
            return f"{name} is done already"
        if record.merging:
            return f"{name} is being merged. Resume the run to learn how that ended"
        if action == "retry" and record.skipped_for:
            instead = "" if record.excused else f". Retry {record.skipped_for} instead"
            return f"{name} cannot start: {record.error}{instead}"
        return None

    def _is_needed(self, task: Task) -> bool:
        return task.name not in self._fallbacks or self._has_taken_over(task)

    def _has_taken_over(self, task: Task) -> bool:
        primaries = self._fallbacks.get(task.name, ())
        return any(self._records[name].replaced_by == task.name for name in primaries)

    def _expand(self, found: set[str], joins: Callable[[Task, set[str]], bool]) -> set[str]:
        """Adds each undecided task that `joins`, until none does. A cycle of them never joins."""
        size = -1
        while size != len(found):
            size = len(found)
            for task in self._tasks:
                if _undecided(self._records[task.name]) and joins(task, found):
                    found.add(task.name)
        return found

    def _can_still_start(self, task: Task, viable: set[str]) -> bool:
        may_take_over = any(
            name in viable and self._records[name].status != "merged"
            for name in self._fallbacks.get(task.name, ())
        )
        return (self._is_needed(task) or may_take_over) and all(
            self.replacement(name) in viable for name in task.depends_on
        )

    def _is_unused(self, task: Task, unused: set[str]) -> bool:
        """It is a fallback, or follows one, for a failure that did not happen."""
        if self._has_taken_over(task):
            return False
        primaries = self._fallbacks.get(task.name, ())
        fine = [name in unused or self._records[name].status == "merged" for name in primaries]
        return all(fine) if primaries else any(name in unused for name in task.depends_on)

    def _skip(self, task: Task, blocked: str | None, viable: set[str], unused: set[str]) -> Skipped:
        waited_for = [*map(self.replacement, task.depends_on), *self._fallbacks.get(task.name, ())]
        if task.name in unused:
            return Skipped(waited_for[-1], "it was not needed", excused=True)
        if blocked:
            return Skipped(blocked, f"{blocked} failed, so nothing new starts")
        missing = next(name for name in waited_for if name not in viable)
        return Skipped(missing, f"it waits for {missing}, which is not done")


def _undecided(record: NodeState) -> bool:
    """Whether it runs depends on other tasks alone."""
    return record.status == "pending" or (record.status == "skipped" and bool(record.skipped_for))
