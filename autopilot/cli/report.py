"""report. It takes no lock and uses no network."""

import time
from pathlib import Path

from autopilot.actions.status import overview_of, overviews
from autopilot.cli.resolve import here, read_duration, run_named
from autopilot.cli.terminal import say
from autopilot.runs.report import report_lines
from autopilot.storage.atomic_write import write_atomically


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
