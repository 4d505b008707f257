"""A comment or a review on a PR, in one form for every forge."""

from dataclasses import dataclass
from typing import Literal

from autopilot.core.base import Sha

Channel = Literal["conversation", "inline", "review"]
ReviewVerdict = Literal["approved", "changes_requested", "dismissed"]


@dataclass(frozen=True)
class Feedback:
    """Something that a person or a bot wrote on a PR. Never one of autopilot's own comments."""

    id: str  # unique across channels
    channel: Channel
    author: str  # without "[bot]"
    text: str
    at: float  # by the forge's clock
    edited_at: float = 0  # where the forge says
    bot: bool = False
    writer: bool = False  # has write access
    commit: Sha | None = None  # the one that it was written about, where the forge says
    verdict: ReviewVerdict | None = None
    file: str | None = None
    line: int | None = None
    thread: str | None = None  # the id of its first comment, where autopilot can resolve it
    reply: bool = False  # it is inline, and does not open its thread
    after_answer: bool = False  # it follows a reply of autopilot's, in its thread or conversation
    resolved: bool = False
