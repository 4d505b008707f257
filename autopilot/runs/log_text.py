"""A job's conversation as text for a terminal."""

from collections.abc import Callable, Iterator

from autopilot.agents.conversation import Conversation
from autopilot.agents.log_entry import Entry

_LABELS = {"prompt": "prompt: ", "thought": "thinks: ", "message": "agent: ", "error": "error: "}
_CALLS = {"command": "$ ", "edit": "edit ", "tool": "tool "}
_SHOWN, _SHOWN_OF_A_FAILURE, _WIDTH = 6, 20, 400  # lines, and characters of one


class LogText:
    """For one log, piece by piece as it grows. With `full`, nothing is folded."""

    def __init__(self, mask: Callable[[str], str], *, full: bool) -> None:
        self._conversation, self._full = Conversation(mask), full
        self._open_call: tuple[Entry, str] | None = None  # whose heading was printed last

    def add(self, text: str, *, ended: bool) -> str:
        return "".join(map(self._text, self._conversation.read(text, ended=ended)))

    def _text(self, entry: Entry) -> str:
        under_its_heading = self._open_call == (entry, entry.text)
        self._open_call = (entry, entry.text) if entry.is_call else None
        if entry.kind == "text":
            return entry.text
        words = entry.text.split("\n")
        if entry.kind not in ("message", "error", "command"):
            words = self._folded(words, _SHOWN)
        heading = (_LABELS | _CALLS)[entry.kind] + "\n  ".join(words)
        lines = [*([] if under_its_heading else [heading]), *self._result(entry)]
        return "".join(f"{line}\n" for line in lines)

    def _result(self, entry: Entry) -> Iterator[str]:
        if entry.output is None:
            return
        shown = _SHOWN_OF_A_FAILURE if entry.failure else _SHOWN
        for text in filter(None, (entry.change, entry.output)):
            yield from (f"  | {line}" for line in self._folded(text.split("\n"), shown))
        if entry.failure:
            yield f"  ✗ {entry.failure}"

    def _folded(self, lines: list[str], shown: int) -> list[str]:
        """A test run says the most at its end."""
        if self._full:
            return lines
        if (hidden := len(lines) - shown) > 1:
            lines = [*lines[:2], f"… {hidden} more lines (see --full)", *lines[2 - shown :]]
        return [x if len(x) <= _WIDTH else f"{x[:_WIDTH]}… (see --full)" for x in lines]
