"""What the agents that edit a PR say about it: their hand-off, and their questions."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import Field

from autopilot.core.base import Stored
from autopilot.core.text import one_line

_MAX_SUMMARY = 2000
_MAX_ITEM = 600
_MAX_ITEMS = 30


class Handoff(Stored):
    """The whole PR so far, in its authors' words. It is a claim, and never evidence."""

    summary: str = ""
    deviations: list[str] = Field(default_factory=list)  # from the spec
    left_undone: list[str] = Field(default_factory=list)


class Revision(Stored):
    """What one repair changed, and why."""

    cause: str
    summary: str = ""
    withdrawn: list[str] = Field(default_factory=list)  # items that it took off the hand-off

    def __str__(self) -> str:
        return f"{self.summary or 'No summary.'} (Cause: {self.cause})"


class Question(Stored):
    text: str
    evidence: str = ""  # what the agent said of its work so far
    answer: str = ""  # empty, once it is settled: the agent is to decide
    rejection: str | None = None  # saved before it blocks, since blocking closes the inbox item

    def __str__(self) -> str:
        return f"{self.text}\nAnswer: {self.answer or 'none was given; the agent is to decide'}"


@dataclass(frozen=True)
class Reported:
    """The outcome that holds one agent's words. A list that is None stays as it was."""

    summary: str = ""
    deviations: list[str] | None = None
    left_undone: list[str] | None = None
    cause: str | None = None  # of the repair; None if it was no repair

    def handoff(self, earlier: Handoff | None) -> Handoff | None:
        old, summary = earlier or Handoff(), one_line(self.summary, _MAX_SUMMARY)
        new = Handoff(
            summary=(old.summary or summary) if self.cause else (summary or old.summary),
            deviations=_bounded(self.deviations, old.deviations),
            left_undone=_bounded(self.left_undone, old.left_undone),
        )
        return new if earlier or new != old else None

    def revision(self, earlier: Handoff | None) -> Revision | None:
        """A list that forgets an item looks like one that clears it, so the item is kept here."""
        standing = _items(self.handoff(earlier))
        withdrawn = [item for item in _items(earlier) if item not in standing]
        summary = one_line(self.summary, _MAX_ITEM)
        if not (self.cause and (summary or withdrawn)):
            return None
        return Revision(cause=one_line(self.cause), summary=summary, withdrawn=withdrawn)


def withdrawn_items(handoff: Handoff | None, revisions: Iterable[Revision]) -> list[str]:
    standing = _items(handoff)
    found = (item for revision in revisions for item in revision.withdrawn)
    return [item for item in dict.fromkeys(found) if item not in standing]


def _items(handoff: Handoff | None) -> list[str]:
    return [*handoff.deviations, *handoff.left_undone] if handoff else []


def _bounded(given: list[str] | None, otherwise: list[str]) -> list[str]:
    if given is None:
        return otherwise
    items = list(dict.fromkeys(filter(None, (one_line(item, _MAX_ITEM) for item in given))))
    if len(items) > _MAX_ITEMS:
        items[_MAX_ITEMS - 1 :] = [f"and {len(items) - _MAX_ITEMS + 1} more, which were not kept"]
    return items
