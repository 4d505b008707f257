"""Which todos of a folder opt in, and what has become of each todo or issue."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import Field

from autopilot.core.base import Stored
from autopilot.core.problems import BadInput, Problem
from autopilot.plans.todo import Todo, read_todo

# "planning" and "written" are temporary, but a kill may leave either.
Stage = Literal["planning", "asked", "written", "handed over", "nothing to do", "rejected"]


class TodoRecord(Stored):
    """One todo, with one content."""

    version: Literal[1] = 1
    key: str
    todo: str  # relative to the checkout, or like "#12"
    issue: int | None = None
    due: str = ""  # the due time whose --max it counts towards
    no_merge: bool = False  # kept here, since another schedule may be the one that hands it over
    stage: Stage = "planning"
    earlier_plans: list[str] = Field(default_factory=list)  # of this path, before planning began
    plan: str = ""
    question: str = ""
    answers: list[str] = Field(default_factory=list)  # one for each time that it asked
    untold: str = ""  # why there is nothing to do, until its author has been told


def key_of(todo: Todo) -> str:
    return hashlib.sha256(repr((todo.path.name, todo.text)).encode()).hexdigest()[:16]


def opted_in(folder: Path) -> tuple[list[Todo], list[Problem]]:
    """In order of name, and a warning for each file that cannot be read."""
    todos, problems = [], []
    for file in sorted(folder.glob("[!.]*.[mM][dD]")):
        try:
            if file.is_symlink():  # its plan would name another file as its source
                raise BadInput(Problem("this is a link; move the todo itself here", str(file)))
            todos.append(read_todo(file))
        except BadInput as error:
            problems += [Problem(p.message, p.file, p.line, "warning") for p in error.problems]
    return [todo for todo in todos if todo.opted_in], problems
