"""What waits for a person. One file an item, so that an answer needs no running run."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from autopilot.core.base import Stored
from autopilot.core.problems import BadInput
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import RepoStateDir


class Reply(Stored):
    approved: bool
    note: str = ""
    at: float


class InboxItem(Stored):
    version: int = 1
    id: str
    # An approval decides something, and its answer is kept. A notice reports what is in the way;
    # approving it means "try again".
    kind: Literal["approval", "notice"]
    target: str  # the plan, playbook or todo
    run: str = ""  # the name of the run's folder
    node: str = ""
    question: str
    evidence: str = ""
    patch: str | None = None  # what it is about; other work is asked about afresh
    asked_at: float = 0
    reply: Reply | None = None


def item_id(*identity: object) -> str:
    """The same question has the same id in every run, which is how its answer is found."""
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:8]


class Inbox:
    def __init__(self, home: RepoStateDir) -> None:
        self._folder = home.inbox

    def get(self, id: str) -> InboxItem | None:
        with suppress(FileNotFoundError):
            return InboxItem.model_validate_json(self._file(id).read_bytes())
        return None

    def items(self) -> list[InboxItem]:
        found = filter(None, (self.get(file.stem) for file in self._folder.glob("*.json")))
        return sorted(found, key=lambda item: item.asked_at)

    def waiting(self) -> list[InboxItem]:
        return [item for item in self.items() if item.reply is None]

    def reply_to(self, id: str) -> Reply | None:
        item = self.get(id)
        return item.reply if item else None

    def ask(self, item: InboxItem) -> Reply | None:
        """Files the item unless it is there, and returns its answer if it has one."""
        if known := self.get(item.id):
            return known.reply
        self._write(item.model_copy(update={"asked_at": time.time()}))
        return None

    def answer(self, id: str, *, approved: bool, note: str = "") -> InboxItem:
        waiting = {item.id: item for item in self.waiting()}
        if id not in waiting:
            hint = f"Waiting: {', '.join(waiting)}" if waiting else "The inbox is empty"
            raise BadInput(f"nothing with the id {id!r} waits for an answer. {hint}")
        item = waiting[id]
        item.reply = Reply(approved=approved, note=note, at=time.time())
        self._write(item)
        return item

    def withdraw(self, id: str) -> None:
        """The question no longer stands. An approval that was given still holds for its patch."""
        item = self.get(id)
        if item and not (item.kind == "approval" and item.reply and item.reply.approved):
            self.remove(id)

    def remove(self, id: str) -> None:
        self._file(id).unlink(missing_ok=True)

    def _write(self, item: InboxItem) -> None:
        write_atomically(self._file(item.id), item.model_dump_json(indent=2))

    def _file(self, id: str) -> Path:
        return self._folder / f"{id}.json"
