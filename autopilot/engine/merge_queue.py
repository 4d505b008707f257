"""The merge queue: each candidate is tested on top of those ahead of it, side by side.

It only keeps the order and passes commits along. Safety does not rest on it: whoever is first
merges only if the base then has the very tree that their test was built on.
"""

import asyncio
from dataclasses import dataclass, field

from autopilot.core.base import Sha


@dataclass(eq=False)
class QueueEntry:
    candidate: Sha | None = None  # what the next in line should build on; None: not known yet
    changed: asyncio.Event = field(default_factory=asyncio.Event)  # something ahead has changed
    base_moves: int = 0  # how often the base has moved under it


class MergeQueue:
    def __init__(self) -> None:
        self._entries: dict[str, QueueEntry] = {}
        self._order: list[QueueEntry] = []

    def join(self, id: str) -> QueueEntry:
        if id not in self._entries:
            self._entries[id] = QueueEntry()
            self._order.append(self._entries[id])
        return self._entries[id]

    def leave(self, id: str) -> None:
        if entry := self._entries.pop(id, None):
            self._wake_next(entry)
            self._order.remove(entry)

    def ahead_of(self, entry: QueueEntry) -> QueueEntry | None:
        index = self._order.index(entry)
        return self._order[index - 1] if index else None

    def set_candidate(self, entry: QueueEntry, commit: Sha | None) -> None:
        if commit != entry.candidate:
            entry.candidate = commit
            self._wake_next(entry)

    def _wake_next(self, entry: QueueEntry) -> None:
        index = self._order.index(entry)
        for behind in self._order[index + 1 : index + 2]:
            behind.changed.set()
