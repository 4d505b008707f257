"""The part of an agent's conversation that a page shows."""

from collections.abc import Callable
from dataclasses import dataclass

from autopilot.agents.conversation import Conversation
from autopilot.agents.log_entry import Entry

_LATEST, _MOST = 200, 2000  # entries: as the page follows the end, and while a person reads on
_LONGEST = 20_000  # characters of one text


@dataclass(frozen=True)
class ConversationView:
    entries: list[Entry]
    start: int  # the number of the first
    is_cut: bool


def conversation_view(
    log: str, mask: Callable[[str], str], *, start: int | None, ended: bool
) -> ConversationView | None:
    """None for a log that holds no agent's events. Without `start`, its end."""
    conversation = Conversation(mask)
    entries = conversation.read(log, ended=ended)
    if not conversation.has_events:
        return None
    if start is None or start > len(entries):  # a log that outgrows its limit loses its start
        start = max(len(entries) - _LATEST, 0)
    shown = entries[start : start + _MOST]
    is_cut = len(shown) < len(entries)
    for entry in shown:
        is_cut |= any(
            len(text or "") > _LONGEST for text in (entry.text, entry.change, entry.output)
        )
        entry.text, entry.change = _shortened(entry.text), _shortened(entry.change)
        entry.output = entry.output and _shortened(entry.output)
    return ConversationView(shown, start, is_cut)


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST:
        return text
    half = _LONGEST // 2
    return f"{text[:half]}\n… {len(text) - _LONGEST:,} more characters\n{text[-half:]}"
