"""report. It takes no lock and uses no network."""

import os
import time
from pathlib import Path

from autopilot.actions.spending import Spending, breakdown_for, charges_of_no_run
from autopilot.actions.status import overview_of, overviews
from autopilot.cli.resolve import here, read_duration, run_named
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.problems import BadInput
from autopilot.runs.breakdown import breakdown_lines
from autopilot.runs.report import report_lines
from autopilot.storage.atomic_write import write_atomically


def report(
    plan: str | None = None,
    id: str | None = None,
    /,
    *,
    all: bool = False,
    diff: bool = False,
    since: str | None = None,
    html: Path | None = None,
    json: bool = False,
) -> None:
    """Summarise what happened: the morning report.

    Example: `autopilot report --since 12h`

    Args:
        plan: Only this plan.
        id: Only this PR, step by step.
        all: Every repository that autopilot knows, with what needs you first.
        diff: With ID, print each step's diff.
        since: Only plans that have changed within this time, like 12h.
        html: Also write it to this file as one page, with graphs and timelines.
        json: Print the cost, in all and by role, and each plan's state and breakdown.
    """
    if diff and not id:
        raise BadInput("--diff is for one PR. Name it: `autopilot report PLAN ID --diff`")
    page = Path(os.path.expanduser(html)).resolve() if html else None
    if all:
        from autopilot.cli.report_all import report_of_all

        report_of_all(plan, since=since, page=page, json=json)
        return
    found = [overview_of(run_named(plan))] if plan else overviews(here())
    cutoff = time.time() - read_duration("--since", since) if since else 0
    found = [overview for overview in found if overview.moved_at >= cutoff]
    spending = Spending(found, () if plan else charges_of_no_run(here(), found, cutoff))
    if json:
        say_json(spending.document)
    elif id and found:
        from autopilot.cli.story import story_lines

        say(*story_lines(found[0], id, diffs=diff))
    else:
        for overview in found:
            say(*report_lines(overview, list(breakdown_lines(breakdown_for(overview)))), "")
        if not found:
            say(f"Nothing has run in the last {since}." if since else "There are no plans here.")
        say(*spending.lines)
    if page:
        from autopilot.web.render import report_html

        write_atomically(page, report_html(found))
        (say_stderr if json else say)(f"Wrote {html}")
