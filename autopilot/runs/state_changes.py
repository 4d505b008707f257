"""state-changes.jsonl: the records of a large plan that are newer than its state.json."""

import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from autopilot.core.base import Stored
from autopilot.core.state import NodeState, State

_TOTALS = ("cost_usd", "unpriced_jobs", "tokens")


class Changes(Stored):
    """One line. It counts only on top of the state.json of this run and revision."""

    version: int = 1
    run_id: str | None
    revision: int
    cost_usd: float | None = None
    unpriced_jobs: int = 0
    tokens: int = 0
    prs: dict[str, NodeState]

    def follow(self, state: State) -> bool:
        return (state.run_id, state.revision) == (self.run_id, self.revision)


def changes_line(state: State, ids: Collection[str]) -> bytes:
    head = {name: getattr(state, name) for name in ("run_id", "revision", *_TOTALS)}
    changes = Changes(**head, prs={id: state.prs[id] for id in ids})
    text = json.dumps(changes.model_dump(exclude_defaults=True), ensure_ascii=False)
    return text.encode(errors="replace") + b"\n"


def append_changes(path: Path, line: bytes) -> None:
    with path.open("ab") as file:
        file.write(line)
        file.flush()
        os.fsync(file.fileno())


def read_changes(path: Path) -> list[Changes]:
    """A line that a crash has torn is passed over: its save never returned."""
    found = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValidationError):
                found.append(Changes.model_validate_json(line))
    return found


def apply_changes(log: Sequence[Changes], *, visible: State | None, own: State | None) -> None:
    """Brings both up to date, but for a status that a person has since written in `visible`."""
    by_hand = set()
    if log and visible and own and visible.revision == own.revision:
        written = {id: record.status for id, record in visible.prs.items()}
        by_hand = {id for id, record in own.prs.items() if written.get(id) != record.status}
    for state, kept in ((visible, by_hand), (own, set())):
        for changes in log:
            if state and changes.follow(state):
                for name in _TOTALS:
                    setattr(state, name, getattr(changes, name))
                for id in changes.prs.keys() & state.prs.keys() - kept:
                    state.prs[id] = changes.prs[id].model_copy(update=state.prs[id].model_extra)
