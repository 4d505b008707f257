"""The one way to ask a person. One file an item, so that an answer needs no running run.

Whoever needs an answer calls `ask`, as often as they like, until it returns the reply. They act
on the reply, and then `close` the item.
"""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from autopilot.core.base import Stored
from autopilot.core.problems import BadInput
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_folder, read_stored, write_stored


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
    issue: int | None = None  # where it is asked, if it belongs to no plan yet
    question: str
    from_agent: bool = False  # an agent's question, which the note of an approval answers
    evidence: str = ""
    patch: str | None = None  # what it is about; other work is asked about afresh
    asked_at: float = 0
    reply: Reply | None = None

    @property
    def digest(self) -> str:
        """Of what a person is shown. An item that comes back has its old id, and another digest."""
        return item_id(self.id, self.asked_at, self.question, self.evidence, self.patch)


def item_id(*identity: object) -> str:
    """The same question has the same id in every run, which is how its answer is found."""
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:8]


class Inbox:
    def __init__(
        self, home: RepoStateDir, notify: Callable[[InboxItem], None] = lambda item: None
    ) -> None:
        self._folder, self._notify = home.inbox, notify

    def ask(self, item: InboxItem) -> Reply | None:
        """Files the item unless it is there. Notifies until it has a reply, and returns that."""
        if not (filed := self.get(item.id)):
            filed = item.model_copy(update={"asked_at": time.time()})
            write_stored(self._file(item.id), filed)
        if not filed.reply:
            self._notify(filed)
        return filed.reply

    def close(self, id: str) -> None:
        self._file(id).unlink(missing_ok=True)

    def answer(self, id: str, *, approved: bool, note: str = "") -> InboxItem:
        waiting = {item.id: item for item in self.waiting()}
        if id not in waiting:
            hint = f"Waiting: {', '.join(waiting)}" if waiting else "The inbox is empty"
            raise BadInput(f"nothing with the id {id!r} waits for an answer. {hint}")
        item = waiting[id]
        item.reply = Reply(approved=approved, note=note, at=time.time())
        write_stored(self._file(id), item)
        return item

    def get(self, id: str) -> InboxItem | None:
        return read_stored(self._file(id), InboxItem)

    def reply_to(self, id: str) -> Reply | None:
        item = self.get(id)
        return item.reply if item else None

    def items(self) -> list[InboxItem]:
        return sorted(read_folder(self._folder, InboxItem).values(), key=lambda i: i.asked_at)

    def waiting(self) -> list[InboxItem]:
        return [item for item in self.items() if item.reply is None]

    def _file(self, id: str) -> Path:
        return self._folder / f"{id}.json"
