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
    bot: bool = False
    writer: bool = False  # has write access
    commit: Sha | None = None  # the one that it was written about, where the forge says
    verdict: ReviewVerdict | None = None
    file: str | None = None
    line: int | None = None
    resolved: bool = False
