"""The morning report as one file, which needs no server, no script and no extra."""

import time
from collections.abc import Sequence

from autopilot.runs.report import Overview
from autopilot.web.render import STILL_POLICY, render
from autopilot.web.views import RunView, Totals


def report_html(overviews: Sequence[Overview]) -> str:
    runs = sorted(map(RunView, overviews), key=lambda run: -run.overview.moved_at)
    return render(
        "report.html",
        runs=runs,
        totals=Totals.of(runs),
        now=time.time(),
        policy=STILL_POLICY,
        link=lambda run, id=None: f"#{run.key}" + (f"-{id}" if id else ""),
        live=False,
    )
