"""The protocol of a forge's issue tracker. A PR's conversation is an issue's, under its number.

As with `Forge`, any call may raise Halt, each write is safe to repeat, and text is given as it is.
"""

from dataclasses import dataclass
from typing import Literal, Protocol

from autopilot.forges.forge import Forge


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str  # as it is now, whoever wrote it
    author: str
    url: str
    state: Literal["open", "closed"]
    labels: tuple[str, ...] = ()
    is_pull: bool = False
    updated_at: float = 0  # by the forge's clock, as all times here


@dataclass(frozen=True)
class Comment:
    id: int
    number: int  # of its issue or PR
    author: str  # without "[bot]"
    text: str
    url: str
    at: float
    edited_at: float | None = None
    bot: bool = False
    own_key: str | None = None  # if autopilot wrote it


@dataclass(frozen=True)
class Revision:
    """What a title or a body said from `at` on."""

    text: str | None  # None if the forge cannot show it
    at: float
    by: str  # empty for a bot or a deleted account


@dataclass(frozen=True)
class Labelling:
    label: str
    at: float
    by: str  # empty for a bot or a deleted account


@dataclass(frozen=True)
class IssueHistory:
    """Each oldest first. The first title and body are those that the issue was opened with."""

    labellings: tuple[Labelling, ...]
    titles: tuple[Revision, ...]
    bodies: tuple[Revision, ...]


class Tracker(Protocol):
    def share_limits_with(self, forge: Forge) -> None:
        """From now on, a rate limit or an outage that either meets pauses both."""

    async def issue(self, number: int) -> Issue | None:
        """None if there is none, or it was deleted or moved to another repository."""

    async def history(self, number: int) -> IssueHistory:
        """Of an issue that is no PR. On GitHub, this read alone always costs quota."""

    async def labelled(self, label: str) -> list[Issue]:
        """The open issues with that label, oldest first, whoever gave it. No PRs."""

    async def comments(self, number: int) -> list[Comment]:
        """Everybody's, autopilot's too, oldest first."""

    async def comments_since(self, since: float) -> list[Comment]:
        """Those of the whole repository that were written or edited then or later, oldest first.

        Asking again with the same `since`, even in another process, costs no quota until one is.
        """

    async def can_write(self, login: str) -> bool:
        """Whether that person has write access now. False if the forge will not say."""

    async def comment(self, number: int, key: str, text: str) -> Comment:
        """Writes the one comment with this key, or edits it if its text differs."""

    async def times_closed(self, number: int) -> int: ...

    async def set_state(self, number: int, state: Literal["open", "closed"]) -> None: ...

    async def close(self) -> None: ...
