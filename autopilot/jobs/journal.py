"""A run's journal: what happened and when. It feeds progress and timelines, never decisions."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# The texts of a `rest` with no node. Nothing shows them: they tell the report what time went on.
RUN_STARTS = "the run starts"
HOOK_HOLDS, HOOK_LETS_GO = "work waits for a hook", "work no longer waits for that hook"

EventKind = Literal[
    "step",  # a node began the step named in `text`
    "waiting",  # for `text`, which ends by itself
    "job",  # `job` started or was adopted; `text` is the role or the command
    "note",
    "person",
    "blocked",
    "skipped",
    "done",  # merged, or for a task completed
    "rest",  # the node is doing nothing
]


@dataclass(frozen=True)
class Event:
    at: float
    node: str  # empty for the run as a whole
    kind: EventKind
    text: str
    job: str | None = None
    version: int = 1
    queued: float = 0  # seconds that `job` had waited for a slot


OnEvent = Callable[[Event], None]


class Journal:
    def __init__(self, folder: Path, on_event: OnEvent | None = None) -> None:
        self.folder = folder
        self.on_event = on_event

    def write(
        self, node: str, kind: EventKind, text: str, job: str | None = None, *, queued: float = 0
    ) -> None:
        event = Event(round(time.time(), 3), node, kind, text, job, queued=round(queued, 3))
        stored = {key: value for key, value in vars(event).items() if key != "queued" or value}
        with (self.folder / "journal.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(stored) + "\n")
        if self.on_event:
            self.on_event(event)


def read_journal(folder: Path) -> list[Event]:
    events = []
    with suppress(FileNotFoundError):
        for line in (folder / "journal.jsonl").read_text("utf-8", "replace").splitlines():
            with suppress(ValueError, TypeError):  # a line torn by a crash, or damaged
                event = Event(**json.loads(line))
                texts = (event.node, event.kind, event.text, "" if event.job is None else event.job)
                has_times = 0 <= event.queued <= event.at < 1e11
                if has_times and all(isinstance(text, str) for text in texts):
                    events.append(event)
    return events
