"""The commands `plan` and `design`."""

import asyncio
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.planning import plans_of
from autopilot.cli.plan_wizard import PlanFlags, PlanWizard
from autopilot.cli.resolve import here
from autopilot.cli.terminal import say, say_stderr
from autopilot.core.problems import BadInput, Problem, collecting
from autopilot.plans.planning.request import design_request, sources, todo_request
from autopilot.plans.titles import is_generic
from autopilot.storage.state_paths import RepoStateDir


def plan(
    todo: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    prs: int | None = None,
    flags: PlanFlags | None = None,
) -> int:
    """Split a todo into pull requests, and write the plan once you accept it.

    Example: `autopilot plan todos/doing/export.md --at 2am`

    Args:
        todo: A file that says what is to be done, a folder of Markdown files, or - for stdin.
        prs: Split it into exactly this many PRs.
    """
    home, flags, problems = here(), flags or PlanFlags(), list[Problem]()
    piped = str(todo) == "-"
    with collecting(problems):
        source = sys.stdin.buffer if piped else todo.absolute()
        request = todo_request(home.checkout, source, count=prs, note=flags.note)
    with collecting(problems):
        wizard = PlanWizard(home.checkout, flags)
    if problems:
        raise BadInput(*problems)
    if piped:
        _take_answers_from_the_terminal()
    if request.source_todo:
        _warn_about(todo, request.source_todo, home)
    return wizard.run(request)


def _take_answers_from_the_terminal() -> None:
    """The todo has used up stdin, and the dialogue needs it."""
    if sys.stdout.isatty() and not sys.stdin.isatty():
        with suppress(OSError), open("/dev/tty", "rb") as terminal:
            os.dup2(terminal.fileno(), sys.stdin.fileno())


def _warn_about(todo: Path, source_todo: str, home: RepoStateDir) -> None:
    for earlier in plans_of(home, source_todo):
        with suppress(BadInput):  # another plan's damaged state must not stop this one
            if earlier.latest_state().status != "done":
                say_stderr(f"warning: {todo} already has an unfinished plan, {earlier.name}")
    beside = (path for path in todo.parent.glob("*.md") if path != todo and is_generic(path.stem))
    if is_generic(todo.stem) and "/" in source_todo and any(beside):
        say_stderr(
            f"Agents see the files beside {todo.name} only as they are on the base. To give them "
            f"all as they are here: autopilot plan {shlex.quote(str(todo.parent))}"
        )


def design(goal: str = "", /, *, flags: PlanFlags | None = None) -> int:
    """Turn a rough goal into a plan with typed criteria, limits and a budget.

    Example: `autopilot design "make the importer survive bad rows"`

    Args:
        goal: What you want. Without one, it is inferred from your changes and the newest todo.
    """
    wizard = PlanWizard(here().checkout, flags or PlanFlags())
    request = asyncio.run(design_request(wizard.checkout, goal, note=wizard.flags.note))
    say(f"Starting from {sources(request)}.")
    if request.design and request.design.status:
        say("The loop will start from the base, so commit any changes that it should build on.")
    return wizard.run(request)
