"""Shows a run as it goes: a live table in a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autopilot.cli.terminal import say, say_stderr
from autopilot.core.text import one_line
from autopilot.jobs.journal import Event, OnEvent
from autopilot.runs.identity import RunRef

_LABELS = {"waiting": "waiting: ", "person": "needs you: ", "blocked": "blocked: "}
_LABELS |= {"skipped": "skipped: "}
_UNREMARKABLE_STEPS = ("prepare", "show", "clean-up", "hand-over")


def event_line(event: Event) -> str | None:
    if event.kind in ("job", "rest") or (
        event.kind == "step" and event.text in _UNREMARKABLE_STEPS
    ):
        return None
    clock = time.strftime("%H:%M:%S", time.localtime(event.at))
    # A note has a line for each check that failed.
    parts = event.text.split(";\n") if event.kind == "note" else [event.text]
    texts = (_LABELS.get(event.kind, "") + one_line(part, 500) for part in parts)
    return "\n".join(" ".join(filter(None, (clock, event.node, text))) for text in texts)


def plain_lines(*, on_stderr: bool = False) -> OnEvent:
    def on_event(event: Event) -> None:
        if line := event_line(event):
            with suppress(OSError):  # a reader that went away is no reason to stop merging
                (say_stderr if on_stderr else say)(line)

    return on_event


@contextmanager
def showing_progress(target: RunRef, *, on_stderr: bool) -> Iterator[OnEvent]:
    if on_stderr or not sys.stdout.isatty():
        yield plain_lines(on_stderr=on_stderr)
        return
    from autopilot.cli.table import live_table  # Rich is slow to import

    with live_table(target) as print_above:

        def on_event(event: Event) -> None:
            if event.kind not in ("step", "waiting") and (line := event_line(event)):
                print_above(line)

        yield on_event
