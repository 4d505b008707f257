"""Shows that a planner is at work, which may take minutes without a word."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from autopilot.cli.progress import event_line, plain_lines
from autopilot.core.text import one_line
from autopilot.jobs.journal import Event, OnEvent


@contextmanager
def spinning() -> Iterator[OnEvent]:
    """On stderr: events as lines and, in a terminal, the job in hand with its time."""
    if not sys.stderr.isatty():
        yield plain_lines(on_stderr=True)
        return
    from rich.console import Console  # slow to import
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.text import Text

    console = Console(stderr=True)
    columns = (
        SpinnerColumn("line"),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True) as progress:
        task = progress.add_task("reading the repository")

        def on_event(event: Event) -> None:
            if event.kind in ("job", "waiting"):
                doing = one_line(event.text, 60) if event.kind == "job" else "waiting"
                progress.reset(task, description=doing)
            if line := event_line(event):
                console.print(Text(line))

        yield on_event
