"""The merge queue: each candidate is tested on top of those ahead of it, side by side.

It only keeps the order and passes commits along. Safety does not rest on it: whoever is first
merges only if the base then has the very tree that their test was built on.
"""

import asyncio
from dataclasses import dataclass, field

from autopilot.core.base import Sha


@dataclass(eq=False)
class QueueEntry:
    offer: Sha | None = None  # what the next in line should build on; None: not known yet
    stirred: asyncio.Event = field(default_factory=asyncio.Event)  # something ahead has changed
    laps: int = 0  # how often the base has moved under it


class MergeQueue:
    def __init__(self) -> None:
        self._places: dict[str, QueueEntry] = {}
        self._line: list[QueueEntry] = []

    def join(self, id: str) -> QueueEntry:
        if id not in self._places:
            self._places[id] = QueueEntry()
            self._line.append(self._places[id])
        return self._places[id]

    def leave(self, id: str) -> None:
        if place := self._places.pop(id, None):
            self._stir_behind(place)
            self._line.remove(place)

    def ahead_of(self, place: QueueEntry) -> QueueEntry | None:
        index = self._line.index(place)
        return self._line[index - 1] if index else None

    def offer(self, place: QueueEntry, commit: Sha | None) -> None:
        if commit != place.offer:
            place.offer = commit
            self._stir_behind(place)

    def _stir_behind(self, place: QueueEntry) -> None:
        index = self._line.index(place)
        for behind in self._line[index + 1 : index + 2]:
            behind.stirred.set()
