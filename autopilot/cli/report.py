"""report. It takes no lock and uses no network."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.actions.all_plans import survey
from autopilot.actions.spending import Spending, charges_of_no_run
from autopilot.actions.status import overview_of, overviews
from autopilot.cli.all_plans import NO_PLANS, every_repository, item_lines, place, survey_lines
from autopilot.cli.resolve import here, read_duration, run_named
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.problems import BadInput
from autopilot.core.text import counted
from autopilot.runs.report import Overview
from autopilot.storage.atomic_write import write_atomically


@dataclass(frozen=True)
class _Shown:
    """What was printed, for the page to show too."""

    runs: Sequence[Overview]
    repositories: Mapping[Path, str] | None = None  # their names, by checkout
    notes: Sequence[str] = ()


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
    if json and id:
        raise BadInput(f"--json is for whole plans. Leave out either it or {id!r}")
    page = Path(os.path.expanduser(html)).resolve() if html else None
    cutoff = time.time() - read_duration("--since", since) if since else 0
    quiet = f"Nothing has run in the last {since}." if since else ""
    if all:
        shown = _report_everywhere(plan, cutoff, quiet, json=json)
    elif plan and id:
        from autopilot.cli.story import story_lines

        shown = _Shown([overview_of(run_named(plan))])
        say(*story_lines(shown.runs[0], id, diffs=diff))
    else:
        shown = _report_here(plan, cutoff, quiet, json=json)
    if page:
        from autopilot.web.render import report_html

        write_atomically(page, report_html(shown.runs, shown.repositories, shown.notes))
        (say_stderr if json else say)(f"Wrote {html}")


def _report_here(plan: str | None, cutoff: float, quiet: str, *, json: bool) -> _Shown:
    """`quiet` is what to say if `cutoff` leaves no plan."""
    found = [overview_of(run_named(plan))] if plan else overviews(here())
    runs = [overview for overview in found if overview.moved_at >= cutoff]
    spending = Spending(runs, () if plan else charges_of_no_run(here(), runs, cutoff))
    if json:
        say_json(spending.document)
    else:
        lines = [line for overview in runs for line in (*spending.report_of(overview), "")]
        say(*lines or [quiet or "There are no plans here."], *spending.lines)
    return _Shown(runs)


def _report_everywhere(plan: str | None, cutoff: float, quiet: str, *, json: bool) -> _Shown:
    whole = survey(every_repository(plan))
    found = replace(whole, plans=[p for p in whole.plans if p.overview.moved_at >= cutoff])
    runs = [each.overview for each in found.plans]
    other_charges = [
        charge
        for home in (each.home for each in found.repositories)
        for charge in charges_of_no_run(home, [o for o in runs if o.run.home == home], cutoff)
    ]
    spending, notes = Spending(runs, other_charges), list(found.problems)
    if older := sum(p.needs_person for p in whole.plans if p.overview.moved_at < cutoff):
        left_out = f"--since leaves out {counted(older, 'plan')} in need of you"
        notes.insert(0, f"{left_out}. See: autopilot status --all")
    if json:
        document = spending.document
        for shown, each in zip(document["plans"], found.plans, strict=True):
            shown |= place(each.repository)
        say_stderr(*notes)
        say_json(document)
    else:
        lines = survey_lines(
            found, lambda p: spending.report_of(p.overview), all_is_shown=not older
        )
        say(*list(lines) or [quiet or NO_PLANS], *spending.lines, *notes)
    names = {each.home.checkout: each.name for each in found.repositories}
    return _Shown(runs, names, [*item_lines(found), *notes])
