"""What a repository has asked on its forge, and which comments it has taken in answer.

It exists only where the forge is hosted. Each act is written here before it is done, and is safe
to do again, so a comment has one effect wherever its reader dies.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.delivery import ProposedAmendment
from autopilot.runs.inbox import InboxItem
from autopilot.runs.run_spec import RunSpec
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored, write_stored


class Waiting(Stored):
    """An item of the inbox, or a blocked PR or plan, as the forge is to show it."""

    identity: str  # changes with whatever would make it another question
    id: str  # by which a person names it: the item's, if it is one
    kind: Literal["question", "approval", "notice", "blocked"]
    number: int  # of the PR or issue that shows it
    run: str = ""  # the plan's path
    node: str = ""
    head: Sha | None = None
    text: str = ""
    evidence: str = ""
    skipped: bool = False  # by a person, which has blocked the plan


class Notice(Stored):
    """autopilot's comment about one thing that waits. It is never used for another."""

    about: Waiting
    key: str
    comment: int | None = None  # its id, which is lower than that of any answer to it
    author: str = ""
    ending: str | None = None  # why it waits no longer
    ended_at: float | None = None  # once the comment says so
    refusals: int = 0  # by the forge, to write it


class Command(Stored):
    """A writer's comment, from when it is read until it is acknowledged."""

    comment: int
    number: int
    author: str
    url: str
    verb: str = ""  # `approve` for a plain reply; empty if it is refused unread
    about: Waiting | None = None  # what it answers
    run: str = ""
    node: str = ""
    note: str = ""
    begun: bool = False
    drafts: int = 0  # that the planner was asked for
    amendment: ProposedAmendment | None = None  # as the planner drafted it
    confirmation: InboxItem | None = None  # that the amendment waits for
    outcome: str | None = None  # the acknowledgement
    refusals: int = 0  # by the forge, to write that


class Ledger(Stored):
    version: int = 1
    began: float = 0  # when autopilot first looked. An older comment is never read
    since: float = 0  # where reading goes on. It moves only with a new comment, to keep its ETag
    notices: list[Notice] = Field(default_factory=list)
    commands: list[Command] = Field(default_factory=list)
    read: list[int] = Field(default_factory=list)  # the comments that must not be read again
    replies: list[int] = Field(default_factory=list)  # those that were taken as a plain answer
    reminded: list[str] = Field(default_factory=list)  # each plan and person told of `amend`
    seen: list[str] = Field(default_factory=list)  # the `stops` for which notices have been made

    @property
    def is_waiting(self) -> bool:
        return bool(self.commands) or any(notice.ended_at is None for notice in self.notices)


def comments_folder(home: RepoStateDir) -> Path:
    return home.folder / "comments"


def read_ledger(home: RepoStateDir) -> Ledger | None:
    return read_stored(comments_folder(home) / "ledger.json", Ledger)


def write_ledger(home: RepoStateDir, ledger: Ledger) -> None:
    write_stored(comments_folder(home) / "ledger.json", ledger)


def stops(items: Iterable[InboxItem], runs: Iterable[tuple[RunSpec, float]]) -> set[str]:
    """Names what may wait, without reading any state. A run comes with its run.json's time."""
    asked = {identity_of(item) for item in items if not item.reply}
    return asked | {f"{spec.target} {at}" for spec, at in runs if spec.ending == "blocked"}


def identity_of(item: InboxItem) -> str:
    """A notice that comes back has its old id, and must not take an old answer."""
    return f"{item.id} {item.asked_at}"
