"""The commands `plan` and `design`."""

import asyncio
from contextlib import suppress
from pathlib import Path

from autopilot.actions.planning import plans_of
from autopilot.cli.plan_wizard import PlanFlags, PlanWizard
from autopilot.cli.resolve import here
from autopilot.cli.terminal import say, say_stderr
from autopilot.core.problems import BadInput, Problem, collecting
from autopilot.plans.planning.request import design_request, sources, todo_request


def plan(todo: Path, /, *, prs: int | None = None, flags: PlanFlags | None = None) -> int:
    """Split a todo into pull requests, and write the plan once you accept it.

    Example: `autopilot plan todos/doing/export.md --at 2am`

    Args:
        todo: A Markdown file that says what is to be done.
        prs: Split it into exactly this many PRs.
    """
    home, flags, problems = here(), flags or PlanFlags(), list[Problem]()
    with collecting(problems):
        request = todo_request(home.checkout, todo.absolute(), count=prs, note=flags.note)
    with collecting(problems):
        wizard = PlanWizard(home.checkout, flags)
    if problems:
        raise BadInput(*problems)
    if request.source_todo is None:
        say_stderr(f"warning: {todo} is outside the repository, so only the planner will read it")
    else:
        for earlier in plans_of(home, request.source_todo):
            with suppress(BadInput):  # another plan's damaged state must not stop this one
                if earlier.latest_state().status != "done":
                    say_stderr(f"warning: {todo} already has an unfinished plan, {earlier.name}")
    return wizard.run(request)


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
