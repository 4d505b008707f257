"""Reads a job's log as a conversation. What is no event of a known agent stays plain text."""

from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from typing import Protocol

from autopilot.agents.acp import log as acp
from autopilot.agents.claude import log as claude
from autopilot.agents.codex import log as codex
from autopilot.agents.gemini import log as gemini
from autopilot.agents.json_extract import Json, json_object
from autopilot.agents.log_entry import Entry, in_words
from autopilot.agents.opencode import log as opencode
from autopilot.core.text import printable


class _Format(Protocol):
    def recognises(self, event: Json) -> bool:
        """Whether only this CLI prints the like. A log may have lost its first lines."""

    def entries(self, event: Json) -> list[Entry] | None:
        """None for an unknown event; empty for one that tells a reader nothing."""


_FORMATS: tuple[_Format, ...] = (acp, claude, opencode, codex, gemini)


class Conversation:
    """Of one log, which may still be growing.

    The log is masked, but an event may hold a secret in pieces or escaped, so `mask` runs again.
    """

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._format: _Format | None = None
        self._unread = ""  # the start of what may be an event
        self._pieces: list[str] = []  # of a message that may go on
        self._calls: dict[str, Entry] = {}
        self._last: Entry | None = None
        self._news: dict[Entry, None] = {}

    @property
    def has_events(self) -> bool:
        return self._format is not None

    def read(self, text: str, *, ended: bool = True) -> list[Entry]:
        """The entries that this further text begins or adds to."""
        *lines, rest = (self._unread + text).split("\n")
        self._unread = rest if rest.startswith("{") and not ended else ""
        for line in filter(None, [*(f"{line}\n" for line in lines), rest[len(self._unread) :]]):
            entries = self._entries(line)
            if entries == []:
                self._end_message()
            for entry in [Entry("text", line)] if entries is None else entries:
                self._take(entry)
        if ended:
            self._end_message()
        news, self._news = list(self._news), {}
        return _with_text_joined(news)

    def _entries(self, line: str) -> list[Entry] | None:
        if not (line.startswith("{") and (event := json_object(line))):
            return None
        self._format = self._format or next((f for f in _FORMATS if f.recognises(event)), None)
        with suppress(RecursionError):
            return self._format.entries(event) if self._format else None
        return None

    def _take(self, entry: Entry) -> None:
        if entry.partial:
            self._pieces.append(entry.text)
            return
        if entry.kind != "text":  # a warning on stderr may fall between two pieces
            self._end_message()
            entry.text = self._clean(
                in_words(entry.text) if entry.kind == "message" else entry.text
            )
            entry.change = self._clean(entry.change)
            entry.output = entry.output and self._clean(entry.output)
        earlier = self._calls.get(entry.id)
        if earlier and not (entry.text and earlier.output is not None):  # or its id is used again
            self._add_to(earlier, entry)
        elif entry.is_call or entry.kind == "text" or self._says_more(entry):
            self._news[entry] = None
            self._last = self._last if entry.kind == "text" else entry
            if entry.id:
                self._calls[entry.id] = entry

    def _add_to(self, earlier: Entry, later: Entry) -> None:
        if not earlier.is_call:  # an answer that was given through a tool, which may refuse it
            if later.failure:
                self._take(Entry("error", later.output or later.failure))
            return
        if later.text:
            earlier.kind, earlier.text = later.kind, later.text
        if later.output is not None:
            earlier.output, earlier.failure = later.output, later.failure
        earlier.change = later.change or earlier.change
        self._news[earlier] = None

    def _says_more(self, entry: Entry) -> bool:
        """Some CLIs repeat their last words in their closing event."""
        repeated = self._last and (self._last.kind, self._last.text) == (entry.kind, entry.text)
        return bool(entry.text) and not repeated

    def _end_message(self) -> None:
        if self._pieces:
            whole, self._pieces = "".join(self._pieces), []
            self._take(Entry("message", whole))

    def _clean(self, text: str) -> str:
        return self._mask(printable(text.encode(errors="replace").decode())).strip("\n")


def _with_text_joined(entries: list[Entry]) -> list[Entry]:
    joined = []
    for is_text, run in groupby(entries, key=lambda entry: entry.kind == "text"):
        alike = list(run)
        joined += [Entry("text", "".join(entry.text for entry in alike))] if is_text else alike
    return joined
