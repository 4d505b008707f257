"""The live table of a run: a row for each PR."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from autopilot.core.base import show_duration
from autopilot.core.step_names import step_name
from autopilot.core.text import one_line
from autopilot.hooks.report import overview_with_hooks
from autopilot.runs.identity import RunRef
from autopilot.runs.report import Overview, reason_of

_STYLES = {
    "merged": "green",
    "ready": "green",
    "blocked": "red",
    "needs you": "yellow",
    "waiting": "blue",
    "skipped": "dim",
    "dropped": "dim",
    "pending": "dim",
    "idle": "dim",
}


@contextmanager
def live_table(run: RunRef) -> Iterator[Callable[[str], None]]:
    """Gives a function that prints a line above the table."""
    console = Console()
    with Live(
        get_renderable=lambda: table(overview_with_hooks(run), max(console.height - 5, 3)),
        console=console,
        refresh_per_second=3,
        transient=True,
    ):
        yield lambda line: console.print(Text(line))


def table(overview: Overview, rows: int) -> Table:
    shown = Table(
        Column("PR" if overview.run.kind == "plan" else "Task", no_wrap=True),
        Column("Title", no_wrap=True, ratio=2),
        Column("Step", no_wrap=True, min_width=9),
        Column("Time", no_wrap=True, justify="right", min_width=6),
        Column("Cost", no_wrap=True, justify="right"),
        Column("Last activity", no_wrap=True, ratio=3),
        title=Text(one_line(overview.headline)),
        title_justify="left",
        title_style="bold",
        box=None,
        expand=True,
    )
    records = overview.shown
    # Where the screen is too small for all, the active ones matter most.
    fitting = set(
        sorted(records, key=lambda id: (id not in overview.live, records[id].finished))[:rows]
    )
    for id, record in records.items():
        if id not in fitting:
            continue
        live = overview.live.get(id)
        word = overview.standing(id)
        seconds = time.time() - live.since if live else record.active_seconds
        activity = live.activity if live else reason_of(record)
        shown.add_row(
            Text(id),
            Text(one_line(record.title)),
            Text(overview.word(step_name(word)), style=_STYLES.get(word, "cyan")),
            show_duration(seconds) if seconds else "",
            overview.cost_of(id).figure,
            Text(one_line(activity or ""), style="dim"),
        )
    return shown
