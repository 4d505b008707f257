"""What the planner is asked: to split a todo, or to design from a goal and the checkout."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from autopilot.config.paths import inside
from autopilot.core.problems import BadInput
from autopilot.core.text import counted, one_line, start_of
from autopilot.git.command import Git
from autopilot.git.repository import Repository
from autopilot.plans.planning.checks import MAX_PROPOSED_PRS
from autopilot.plans.planning.proposal import Proposal
from autopilot.plans.planning.sources import todo_of_file, todo_of_folder, todo_of_stream
from autopilot.plans.todo import DONE, Todo, read_todo
from autopilot.storage.state_paths import PLANS, SETTINGS

_TODOS = ("todos/**/*.md", "todo/**/*.md", "TODO.md")
_EXCLUDED = (f":!{PLANS}", f":!{SETTINGS}", ":!todos", ":!todo", ":!TODO.md")
_MAX_STATUS, _MAX_DIFF = 4_000, 20_000  # characters
_ONLY_A_COUNT = re.compile(r"make it \d+ PRs?\.?", re.I)


@dataclass(frozen=True)
class DesignContext:
    """The goal and the uncommitted changes, from which a design starts."""

    goal: str
    status: str  # of the uncommitted changes
    diff: str


@dataclass(frozen=True)
class PlanRequest:
    title: str  # names the plan, if the planner does not
    todo: str = ""
    source_todo: str | None = None  # relative to the checkout; None unless it is a file there
    count: int | None = None  # of PRs
    notes: tuple[str, ...] = ()  # from the user, oldest first
    earlier: Proposal | None = None  # what is to be revised
    design: DesignContext | None = None  # only for a design
    issue: int | None = None  # the forge's issue that `todo` was taken from

    @property
    def lasting_notes(self) -> list[str]:
        """Those that may bear on what is delivered, and not only on how it is split."""
        return [note for note in self.notes if not _ONLY_A_COUNT.fullmatch(note.strip())]

    def revised(self, earlier: Proposal, note: str) -> "PlanRequest":
        """The note may ask for another split, so the count is kept only if it answers questions."""
        count = self.count if earlier.questions else None
        return replace(self, earlier=earlier, notes=(*self.notes, note), count=count)

    def split(self, earlier: Proposal, count: int) -> "PlanRequest":
        note = f"Make it {counted(count, 'PR')}."
        return replace(self, earlier=earlier, notes=(*self.notes, note), count=count)

    def edited(self, earlier: Proposal, now: Proposal) -> "PlanRequest":
        """A requirement that the owner changed becomes a note, or the todo would bring it back."""
        old, new = (
            [" ".join(each.text.split()) for each in proposal.requirements]
            for proposal in (earlier, now)
        )
        changes = [f"No longer required as written: {text}" for text in old if text not in new]
        changes += [f"Required: {text}" for text in new if text not in old]
        note = ["\n".join(["I edited the requirements.", *changes])] if changes else []
        return replace(self, notes=(*self.notes, *note), count=None)


def todo_request(
    checkout: Path, source: Path | BinaryIO, *, count: int | None = None, note: str = ""
) -> PlanRequest:
    """`source` is a stream, or a file or folder that is absolute or relative to the checkout."""
    if count is not None and not 1 <= count <= MAX_PROPOSED_PRS:
        raise BadInput(f"a plan cannot have {count} PRs. Ask for 1 to {MAX_PROPOSED_PRS}")
    todo, file = (
        _read(checkout, source) if isinstance(source, Path) else (todo_of_stream(source), None)
    )
    return PlanRequest(todo.title, todo.text, file, count, (note,) if note.strip() else ())


def _read(checkout: Path, path: Path) -> tuple[Todo, str | None]:
    """The todo, and its name if it is a file of the checkout."""
    path, checkout = (checkout / path).resolve(), checkout.resolve()
    within = path.is_relative_to(checkout)
    name = str(path.relative_to(checkout) if within else path)
    if path.is_dir():
        return todo_of_folder(path, name), None
    return todo_of_file(path, name), name if within else None


async def design_request(checkout: Path, goal: str, *, note: str = "") -> PlanRequest:
    repo = Repository(checkout)
    status = await repo.git("status", "--short", "--", *_EXCLUDED)
    head = await repo.resolve("HEAD")  # None on a branch with no commit yet
    git = Git(checkout, max_bytes=4 * _MAX_DIFF + 1, config={"core.bigFileThreshold": "4m"})
    diff = await git("diff", "--no-ext-diff", head, "--", *_EXCLUDED) if head else ""
    todo = _newest_todo(checkout)
    return PlanRequest(
        title=one_line(goal or (todo.title if todo else "design"), 60),
        todo=todo.text if todo else "",
        source_todo=str(todo.path.relative_to(checkout)) if todo else None,
        notes=(note,) if note.strip() else (),
        design=DesignContext(
            goal.strip(), start_of(status, _MAX_STATUS), start_of(diff, _MAX_DIFF)
        ),
    )


def sources(request: PlanRequest) -> str:
    """What the design starts from, in words for the user."""
    found = {
        "your goal": request.design and request.design.goal,
        "the uncommitted changes": request.design and request.design.status,
        f"the newest todo ({request.source_todo})": request.source_todo,
    }
    return ", ".join(
        [*(name for name, there in found.items() if there), "the code and its history"]
    )


def _newest_todo(checkout: Path) -> Todo | None:
    paths = [
        path
        for pattern in _TODOS
        for path in checkout.glob(pattern)
        if path.is_file() and DONE not in path.relative_to(checkout).parts
        if path.stem.lower() != "readme" and inside(checkout, str(path.relative_to(checkout)))
    ]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
        with suppress(BadInput):  # the user did not name it, so a bad one is just skipped
            return read_todo(path)
    return None
