"""Where a schedule's todos come from, and the first such place: a folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autopilot.actions.planning import NothingToDo, Questions, Written, plan_todo, plans_of
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import Origin
from autopilot.scheduler.todos import TodoRecord, key_of, opted_in

Planned = Written | Questions | NothingToDo


@dataclass(frozen=True)
class OfferedTodo:
    todo: str  # its name
    key: str  # changes when it is edited
    issue: int | None = None


class TodoSource(Protocol):
    async def offered(self) -> list[OfferedTodo]:
        """Those that may be planned now, in order."""

    def plans(self, entry: TodoRecord) -> list[RunRef]:
        """Those that have been made from it, by anybody."""

    async def plan(self, entry: TodoRecord, note: str, origin: Origin) -> Planned | None:
        """None if it has been withdrawn meanwhile. Raises BadInput or Halt."""

    async def postponed(self, entry: TodoRecord, plan: RunRef, *, edited: bool) -> None:
        """It waits for `plan`: ours, if it was `edited` since. Called at every due time."""

    async def nothing_to_do(self, entry: TodoRecord, reason: str) -> None:
        """Tells its author. A kill may bring a second call."""


class FolderSource:
    def __init__(self, folder: RunRef, say: Callable[[str], None]) -> None:
        self._folder, self._home, self._say = folder.path, folder.home, say
        self._warned: set[str] = set()

    async def offered(self) -> list[OfferedTodo]:
        todos, problems = opted_in(self._folder)
        for warning in map(str, problems):
            if warning not in self._warned:
                self._warned.add(warning)
                self._say(warning)
        checkout = self._home.checkout
        return [OfferedTodo(str(todo.path.relative_to(checkout)), key_of(todo)) for todo in todos]

    def plans(self, entry: TodoRecord) -> list[RunRef]:
        return plans_of(self._home, entry.todo)

    async def plan(self, entry: TodoRecord, note: str, origin: Origin) -> Planned:
        return await plan_todo(self._home.checkout, Path(entry.todo), note=note, origin=origin)

    async def postponed(self, entry: TodoRecord, plan: RunRef, *, edited: bool) -> None:
        self._say(f"{entry.todo} already has the plan {plan.name}")

    async def nothing_to_do(self, entry: TodoRecord, reason: str) -> None:
        self._say(f"{entry.todo}: nothing to do. {reason}")
