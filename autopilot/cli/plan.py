"""plan."""

from contextlib import suppress
from pathlib import Path

from autopilot.actions.planning import plans_of
from autopilot.cli.graph import draw_plan
from autopilot.cli.plan_wizard import PlanWizard, read_start, refuse_bad_input
from autopilot.cli.resolve import here
from autopilot.cli.terminal import say_stderr
from autopilot.core.problems import BadInput
from autopilot.plans.planning.request import todo_request


def plan(
    todo: Path,
    /,
    *,
    yes: bool = False,
    prs: int | None = None,
    note: str = "",
    now: bool = False,
    at: str | None = None,
    no_merge: bool = False,
) -> int:
    """Split a todo into pull requests, and write the plan once you accept it.

    Example: `autopilot plan todos/doing/export.md --at 2am`

    Args:
        todo: A Markdown file that says what is to be done.
        yes: Accept the plan unseen. With open questions or a blocker, nothing is written.
        prs: Split it into exactly this many PRs.
        note: Anything else that the planner should know.
        now: Run the plan as soon as it is written.
        at: Schedule it: an ISO time, "2am", "tomorrow 01:30" or "in 2h".
        no_merge: Write `merge: manual` into the plan, so that each PR waits for a person to
            merge it.
    """
    home, path = here(), todo.absolute()
    refuse_bad_input(
        home, lambda: todo_request(home.checkout, path, count=prs), lambda: read_start(now, at)
    )
    request = todo_request(home.checkout, path, count=prs, note=note)
    if request.source_todo is None:
        say_stderr(f"warning: {todo} is outside the repository, so only the planner will read it")
    else:
        for earlier in plans_of(home, request.source_todo):
            with suppress(BadInput):  # a damaged state is that plan's own matter
                if earlier.latest_state().status != "done":
                    say_stderr(f"warning: {todo} already has an unfinished plan, {earlier.name}")
    start = read_start(now, at)
    return PlanWizard(home, lambda draft, _: draw_plan(draft.plan), yes, start, no_merge).hold(
        request
    )
