"""report --all."""

import time
from dataclasses import replace
from pathlib import Path

from autopilot.actions.all_plans import PlanIn, survey
from autopilot.actions.spending import Spending, breakdown_for, charges_of_no_run
from autopilot.cli.all_plans import NO_PLANS, every_repository, item_lines, place, survey_lines
from autopilot.cli.resolve import read_duration
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.text import counted
from autopilot.runs.breakdown import breakdown_lines
from autopilot.runs.report import report_lines
from autopilot.storage.atomic_write import write_atomically


def report_of_all(plan: str | None, *, since: str | None, page: Path | None, json: bool) -> None:
    cutoff = time.time() - read_duration("--since", since) if since else 0
    whole = survey(every_repository(plan))
    found = replace(whole, plans=[p for p in whole.plans if p.overview.moved_at >= cutoff])
    overviews = [each.overview for each in found.plans]
    other_charges = [
        charge
        for home in (each.home for each in found.repositories)
        for charge in charges_of_no_run(home, [o for o in overviews if o.run.home == home], cutoff)
    ]
    spending, notes = Spending(overviews, other_charges), list(found.problems)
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
        lines = list(survey_lines(found, _whole_report, all_is_shown=not older))
        say(*lines or [f"Nothing has run in the last {since}." if since else NO_PLANS])
        say(*spending.lines, *notes)
    if page:
        from autopilot.web.render import report_html

        names = {each.home.checkout: each.name for each in found.repositories}
        write_atomically(page, report_html(overviews, names, [*item_lines(found), *notes]))
        (say_stderr if json else say)(f"Wrote {page}")


def _whole_report(plan: PlanIn) -> list[str]:
    return report_lines(plan.overview, list(breakdown_lines(breakdown_for(plan.overview))))
