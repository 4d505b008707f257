"""A design never starts from a blank form: this gathers what the checkout shows."""

from contextlib import suppress
from pathlib import Path

from autopilot.config.paths import inside
from autopilot.core.problems import BadInput
from autopilot.core.text import one_line, start_of
from autopilot.git.command import Git
from autopilot.plans.planning.request import DesignContext, PlanRequest
from autopilot.plans.todo import DONE, Todo, read_todo
from autopilot.storage.state_paths import PLANS, SETTINGS

_TODOS = ("todos/**/*.md", "todo/**/*.md", "TODO.md")
_NOT_WORK = (f":!{PLANS}", f":!{SETTINGS}", ":!todos", ":!todo", ":!TODO.md")
_MAX_STATUS, _MAX_DIFF = 4_000, 20_000  # characters


async def design_request(checkout: Path, goal: str, *, note: str = "") -> PlanRequest:
    git = Git(checkout)
    status = await git("status", "--short", "--", *_NOT_WORK)
    diff = await git.attempt("diff", "--no-ext-diff", "HEAD", "--", *_NOT_WORK)
    todo = _newest_todo(checkout)
    return PlanRequest(
        title=one_line(goal or (todo.title if todo else "design"), 60),
        todo=todo.text if todo else "",
        source_todo=str(todo.path.relative_to(checkout)) if todo else None,
        notes=(note,) if note.strip() else (),
        seed=DesignContext(
            goal.strip(), start_of(status, _MAX_STATUS), start_of(diff.out, _MAX_DIFF)
        ),
    )


def sources(request: PlanRequest) -> str:
    """What the design starts from, in words for the user."""
    found = {
        "your goal": request.seed and request.seed.goal,
        "the uncommitted changes": request.seed and request.seed.status,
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
        with suppress(BadInput):  # nobody asked for this one, so an empty todo is no fault
            return read_todo(path)
    return None
