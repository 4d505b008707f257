"""Follows a job's requests in Gemini CLI's chat files. Its events have only a total, at the end."""

import glob
from pathlib import Path

from autopilot.agents.json_extract import Json, text_at, total
from autopilot.agents.pricing import Meter, Tokens
from autopilot.agents.session_file import SessionFile, is_since


def tokens_of(input: int, cached: int, all_tokens: int) -> Tokens:
    """Gemini counts thoughts in the total alone, and bills them as output."""
    return Tokens(input, max(0, all_tokens - input), cached)


class ChatUsage:
    """Of a session and its subagents, since the job began: a resumed one holds earlier jobs too."""

    def __init__(self, home: Path, session_id: str, began: float, meter: Meter) -> None:
        self._projects, self._id = home / ".gemini/tmp", session_id
        self._began, self._meter = began, meter
        self._chats: list[Path] = []
        self._files: dict[Path, SessionFile] = {}
        self._counted: set[str] = set()  # a message is written again whenever it changes

    def catch_up(self) -> None:
        short, whole = glob.escape(self._id[:8]), glob.escape(self._id)
        self._chats = self._chats or list(self._projects.glob(f"*/chats/session-*-{short}.jsonl"))
        subagents = (path for chat in self._chats for path in chat.parent.glob(f"{whole}/*.jsonl"))
        for path in (*self._chats, *subagents):
            for message in self._files.setdefault(path, SessionFile(path)).new(b'"tokens"'):
                self._count(message)

    def _count(self, message: Json) -> None:
        id, used = text_at(message, "id"), message.get("tokens")
        if used and id not in self._counted and is_since(message, self._began):
            self._counted.add(id)
            counts = (total(used, name) for name in ("input", "cached", "total"))
            self._meter.add(text_at(message, "model"), tokens_of(*counts))
