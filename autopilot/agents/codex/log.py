"""Codex's events, as a conversation."""

import re
import shlex
from contextlib import suppress

from autopilot.agents.json_extract import Json, text_at
from autopilot.agents.log_entry import Entry, objects_at, result

_WRAPPED = re.compile(r"\S*\b(ba|z)?sh -l?c ")


def recognises(event: Json) -> bool:
    return event.get("type") in ("thread.started", "item.started", "item.completed")


def entries(event: Json) -> list[Entry] | None:
    match event.get("type"):
        case "thread.started" | "turn.started" | "turn.completed":
            return []
        case "error" | "turn.failed":
            words = text_at(event, "message") or text_at(event, "error", "message")
            return [Entry("error", words)] if words else None
        case "item.started" | "item.completed" if isinstance(item := event.get("item"), dict):
            return _item(item, ended=event["type"] == "item.completed")
    return None


def _item(item: Json, *, ended: bool) -> list[Entry] | None:
    id = text_at(item, "id")
    match item.get("type"):
        case "agent_message":
            return [Entry("message", text_at(item, "text"))]
        case "reasoning":
            return [Entry("thought", text_at(item, "text"))]
        case "error":
            return [Entry("error", text_at(item, "message"))]
        case "command_execution":
            called = Entry("command", _unwrapped(text_at(item, "command")), id)
        case "file_change":
            files = (
                f"{each.get('path')} ({each.get('kind')})" for each in objects_at(item, "changes")
            )
            called = Entry("edit", ", ".join(files), id)
        case _:
            return None
    if not ended:
        return [called]
    output, failed = text_at(item, "aggregated_output"), item.get("status") != "completed"
    return [called, result(id, output, failed=failed, exit_code=item.get("exit_code"))]


def _unwrapped(command: str) -> str:
    """What the agent wrote, without the `bash -c` that Codex puts round it."""
    with suppress(ValueError):
        if _WRAPPED.match(command) and len(words := shlex.split(command)) == 3:
            return words[2]
    return command
