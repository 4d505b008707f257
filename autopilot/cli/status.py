"""status, logs and forget. They take no lock and use no network."""

import os
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.label_status import label_lines
from autopilot.actions.status import files_set_aside, overview_of, overviews, status_document
from autopilot.cli.resolve import here, run_named
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.problems import BadInput
from autopilot.runs.report import report_lines


def status(plan: str | None = None, /, *, json: bool = False, all: bool = False) -> None:
    """Show the status of one plan, or of all.

    Example: `autopilot status export`

    Args:
        plan: A plan folder, or a unique part of its name.
        json: Print the plan's state.json; without PLAN, a list of them.
        all: Every repository that autopilot knows, with what needs you first.
    """
    if all:
        from autopilot.cli.all_plans import status_of_all

        status_of_all(plan, json=json)
        return
    if plan:
        overview = overview_of(run_named(plan))
        say_json(status_document(overview)) if json else say(*report_lines(overview))
        return
    for file in files_set_aside(home := here()):
        say_stderr(f"{file}: warning: a damaged file was set aside here; delete it")
    found = overviews(home)
    if json:
        say_json([status_document(overview) for overview in found])
        return
    for overview in found:
        in_full = overview.state.status != "done" or len(found) == 1
        say(*(report_lines(overview) if in_full else [overview.headline]))
    say(*(labels := label_lines(home)))
    if not (found or labels):
        say("There are no plans here. Make one with `autopilot plan TODO`.")


def forget(folder: str, /) -> None:
    """Take a repository that has gone off the list of --all. What its runs left is kept.

    Example: `autopilot forget ~/code/old-shop`

    Args:
        folder: Where it was.
    """
    from autopilot.actions import repositories

    say(repositories.forget(Path(os.path.abspath(os.path.expanduser(folder)))))


def logs(
    plan: str,
    id: str | None = None,
    /,
    *,
    follow: Annotated[bool, Parameter(alias="-f")] = False,
    full: bool = False,
    raw: bool = False,
) -> None:
    """Print the output of a plan's agents and checks.

    Example: `autopilot logs export pr2 -f`

    Args:
        plan: A plan folder, or a unique part of its name.
        id: Only this PR; or `plan`, for acceptance and amendments.
        follow: Keep printing until the run ends.
        full: Do not fold the output of an agent's commands.
        raw: Print an agent's events as they came, not as a conversation.
    """
    from autopilot.runs.logs import Style, stream_logs

    target = run_named(plan)
    known = overview_of(target).state.nodes
    if id and id not in known:
        kind, node = target.kind, target.words.node
        raise BadInput(f"this {kind} has no {node} {id!r}. Its {node}s: {', '.join(known)}")
    style: Style = "raw" if raw else "full" if full else "folded"
    printed = False
    for text in stream_logs(target, id, follow=follow, style=style):
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        printed = True
    if not printed:
        say("There are no logs yet.")
