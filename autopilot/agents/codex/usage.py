"""Follows a job's requests in Codex's session files. Its events have only a total, at the end."""

import glob
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from autopilot.agents.json_extract import Json, dig, json_object, text_at, total
from autopilot.agents.pricing import Meter, Tokens
from autopilot.agents.session_file import SessionFile, is_since
from autopilot.storage.state_paths import modified


def tokens_of(usage: object) -> Tokens:
    """Codex counts cached tokens as input, and reasoning as output."""
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    return Tokens(*(total(usage, name) for name in names))


class SessionUsage:
    """Of a session and its subagents, since the job began: a resumed one holds earlier jobs too."""

    def __init__(self, home: Path, session_id: str, began: float, meter: Meter) -> None:
        self._sessions, self._id = home / "sessions", session_id
        self._began, self._meter = began, meter
        self._threads: dict[Path, _Thread | None] = {}  # None: of another session

    def catch_up(self) -> None:
        if not any(thread and thread.id == self._id for thread in self._threads.values()):
            for path in self._sessions.glob(f"*/*/*/rollout-*-{glob.escape(self._id)}.jsonl"):
                self._threads[path] = _Thread(path, self._id)
        first_day = date.fromtimestamp(self._began)
        for day in (first_day, first_day + timedelta(days=1)):
            for path in self._sessions.glob(f"{day:%Y/%m/%d}/rollout-*.jsonl"):
                if path not in self._threads and modified(path) >= self._began:
                    self._look_at(path)
        for thread in filter(None, self._threads.values()):
            thread.catch_up(self._began, self._meter)

    def _look_at(self, path: Path) -> None:
        with suppress(OSError), path.open("rb") as file:
            if first := json_object(file.readline()):
                ours = text_at(first, "payload", "session_id") == self._id
                id = text_at(first, "payload", "id")
                self._threads[path] = _Thread(path, id) if ours else None


class _Thread:
    def __init__(self, path: Path, id: str) -> None:
        self.id, self._file = id, SessionFile(path)
        self._model = ""
        self._has_records = False
        self._running_total = 0

    def catch_up(self, began: float, meter: Meter) -> None:
        for entry in self._file.new(b'"token_', b'"turn_context"'):
            if (usage := self._usage_in(entry)) and is_since(entry, began):
                meter.add(self._model, tokens_of(usage))

    def _usage_in(self, entry: Json) -> object:
        payload = entry.get("payload")
        if entry.get("type") == "turn_context":
            self._model = text_at(payload, "model") or self._model
        elif entry.get("type") == "token_usage_record":
            self._has_records = True
            # A subagent's file may begin with a copy of its parent's.
            return dig(payload, "usage") if text_at(payload, "thread_id") == self.id else None
        elif text_at(payload, "type") == "token_count" and not self._has_records:
            # All that older releases have. It is repeated when only the limits change.
            so_far = total(dig(payload, "info", "total_token_usage"), "total_tokens")
            if so_far and so_far != self._running_total:
                self._running_total = so_far
                return dig(payload, "info", "last_token_usage")
        return None
