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
    """`records` are read afresh at every question."""

    def __init__(self, playbook: Playbook, records: Records) -> None:
        self._reserves, self._records = playbook.reserves, records
        self._tasks = graph.by_urgency(
            [t.model_copy(update={"depends_on": playbook.needs(t)}) for t in playbook.tasks]
        )

    def ready(self, records: Records, started: Collection[str], slots: int) -> list[str]:
        done = {name for name in records if records[self.stand_in(name)].status == "merged"}
        waiting = [
            task
            for task in self._tasks
            if records[task.name].status == "pending" and not records[task.name].stop
            if task.name not in started and self._is_wanted(task)
        ]
        return [task.name for task in graph.ready(waiting, done, (), max(slots, 0))]

    def stand_in(self, name: str) -> str:
        """The task whose result counts as this one's: itself, unless it fell back."""
        seen = {name}  # an edit to the playbook may have turned old fallbacks into a ring
        while (other := self._records[name].replaced_by) in self._records and other not in seen:
            seen.add(name := other or name)
        return name

    def propagate_skips(self) -> Iterator[tuple[str, Outcome]]:
        """Skips each task that can no longer start, and reopens it once it can."""
        records = self._records
        if not self._reserves and not any(_lost(record) for record in records.values()):
            return
        stopper = next((name for name in records if records[name].status == "blocked"), None)
        alive = {name for name, r in records.items() if r.active or r.status == "merged"}
        hopeful = alive if stopper else self._spread(alive, self._may_yet_start)
        spare = self._spread(set(), self._is_spare)
        for task in self._tasks:
            record = records[task.name]
            if not _undecided(record):
                continue
            if task.name not in hopeful:
                skip = self._skip(task, stopper, hopeful, spare)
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

    def _is_wanted(self, task: Task) -> bool:
        return task.name not in self._reserves or self._is_called(task)

    def _is_called(self, task: Task) -> bool:
        principals = self._reserves.get(task.name, ())
        return any(self._records[name].replaced_by == task.name for name in principals)

    def _spread(self, found: set[str], joins: Callable[[Task, set[str]], bool]) -> set[str]:
        """Adds undecided tasks until none joins, so that those waiting in a ring never do."""
        size = -1
        while size != len(found):
            size = len(found)
            for task in self._tasks:
                if _undecided(self._records[task.name]) and joins(task, found):
                    found.add(task.name)
        return found

    def _may_yet_start(self, task: Task, hopeful: set[str]) -> bool:
        may_be_called = any(
            name in hopeful and self._records[name].status != "merged"
            for name in self._reserves.get(task.name, ())
        )
        return (self._is_wanted(task) or may_be_called) and all(
            self.stand_in(name) in hopeful for name in task.depends_on
        )

    def _is_spare(self, task: Task, spare: set[str]) -> bool:
        """It was there for a failure that did not happen."""
        if self._is_called(task):
            return False
        principals = self._reserves.get(task.name, ())
        fine = [name in spare or self._records[name].status == "merged" for name in principals]
        return all(fine) if principals else any(name in spare for name in task.depends_on)

    def _skip(self, task: Task, stopper: str | None, hopeful: set[str], spare: set[str]) -> Skipped:
        waited_for = [*map(self.stand_in, task.depends_on), *self._reserves.get(task.name, ())]
        if task.name in spare:
            return Skipped(waited_for[-1], "it was not needed", excused=True)
        if stopper:
            return Skipped(stopper, f"{stopper} failed, so nothing new starts")
        lost = next(name for name in waited_for if name not in hopeful)
        return Skipped(lost, f"it waits for {lost}, which is not done")


def _undecided(record: NodeState) -> bool:
    """Whether it runs depends on other tasks alone."""
    return record.status == "pending" or (record.status == "skipped" and bool(record.skipped_for))


def _lost(record: NodeState) -> bool:
    return record.status in ("blocked", "skipped")
