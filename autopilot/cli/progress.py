"""Shows progress: a live table or a spinner in a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autopilot.cli.terminal import say, say_stderr
from autopilot.core.lifecycle import Step
from autopilot.core.plan_lifecycle import PlanStep
from autopilot.core.step_names import step_name
from autopilot.core.text import one_line
from autopilot.jobs.journal import Event, OnEvent
from autopilot.runs.identity import RunRef

_LABELS = {
    "waiting": "waiting: ",
    "person": "needs you: ",
    "blocked": "blocked: ",
    "skipped": "skipped: ",
}
_HIDDEN_STEPS = (Step.PREPARE, Step.UPDATE_STATUS, Step.CLEAN_UP, Step.HAND_OVER, PlanStep.APPROVE)


def _event_line(event: Event) -> str | None:
    if event.kind in ("job", "rest") or (event.kind == "step" and event.text in _HIDDEN_STEPS):
        return None
    clock = time.strftime("%H:%M:%S", time.localtime(event.at))
    said = step_name(event.text) if event.kind == "step" else event.text
    # A note about a PR or task has a line for each check that failed.
    parts = said.splitlines() if event.kind == "note" and event.node else [said]
    texts = (_LABELS.get(event.kind, "") + one_line(part, 500) for part in parts)
    return "\n".join(" ".join(filter(None, (clock, event.node, text))) for text in texts)


def _plain_lines(*, on_stderr: bool = False) -> OnEvent:
    def on_event(event: Event) -> None:
        if line := _event_line(event):
            with suppress(OSError):  # a reader that went away is no reason to stop merging
                (say_stderr if on_stderr else say)(line)

    return on_event


@contextmanager
def showing_progress(run: RunRef, *, on_stderr: bool) -> Iterator[OnEvent]:
    if on_stderr or not sys.stdout.isatty():
        yield _plain_lines(on_stderr=on_stderr)
        return
    from autopilot.cli.table import live_table  # Rich is slow to import

    with live_table(run) as print_above:

        def on_event(event: Event) -> None:
            if event.kind not in ("step", "waiting") and (line := _event_line(event)):
                print_above(line)

        yield on_event


@contextmanager
def showing_spinner() -> Iterator[OnEvent]:
    """On stderr, for an agent that may print nothing for minutes: its job and the time taken."""
    if not sys.stderr.isatty():
        yield _plain_lines(on_stderr=True)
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
                activity = one_line(event.text, 60) if event.kind == "job" else "waiting"
                progress.reset(task, description=activity)
            if line := _event_line(event):
                console.print(Text(line))

        yield on_event
