"""status, logs and report. They take no lock and use no network."""

import sys
import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.label_status import label_lines
from autopilot.actions.status import files_set_aside, overview_of, overviews, status_document
from autopilot.cli.resolve import here, read_duration, run_named
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.problems import BadInput
from autopilot.runs.report import report_lines
from autopilot.storage.atomic_write import write_atomically


def status(plan: str | None = None, /, *, json: bool = False) -> None:
    """Show the status of one plan, or of all.

    Example: `autopilot status export`

    Args:
        plan: A plan folder, or a unique part of its name.
        json: Print the plan's state.json; without PLAN, a list of them.
    """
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


def logs(
    plan: str, id: str | None = None, /, *, follow: Annotated[bool, Parameter(alias="-f")] = False
) -> None:
    """Print the output of a plan's agents and checks.

    Example: `autopilot logs export pr2 -f`

    Args:
        plan: A plan folder, or a unique part of its name.
        id: Only this PR; or `plan`, for acceptance and amendments.
        follow: Keep printing until the run ends.
    """
    from autopilot.runs.logs import stream_logs

    target = run_named(plan)
    known = overview_of(target).state.nodes
    if id and id not in known:
        kind, node = target.kind, target.words.node
        raise BadInput(f"this {kind} has no {node} {id!r}. Its {node}s: {', '.join(known)}")
    printed = False
    for text in stream_logs(target, id, follow=follow):
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        printed = True
    if not printed:
        say("There are no logs yet.")


def report(
    plan: str | None = None, /, *, since: str | None = None, html: Path | None = None
) -> None:
    """Summarise what happened: the morning report.

    Example: `autopilot report --since 12h`

    Args:
        plan: Only this plan.
        since: Only plans that have changed within this time, like 12h.
        html: Also write it to this file as one page, with graphs and timelines.
    """
    page = html.resolve() if html else None
    found = [overview_of(run_named(plan))] if plan else overviews(here())
    if since:
        cutoff = time.time() - read_duration("--since", since)
        found = [overview for overview in found if overview.moved_at >= cutoff]
    for overview in found:
        say(*report_lines(overview), "")
    if not found:
        say(f"Nothing has run in the last {since}." if since else "There are no plans here.")
    if page:
        from autopilot.web.render import report_html

        write_atomically(page, report_html(found))
        say(f"Wrote {html}")
