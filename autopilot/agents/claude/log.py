"""Claude Code's events, as a conversation."""

import re

from autopilot.agents.json_extract import Json, dig, text_at
from autopilot.agents.log_entry import Entry, as_json, call, objects_at, result

_EXIT = re.compile(r"Exit code (\d{1,3})(?:\n|$)")


def recognises(event: Json) -> bool:
    return "session_id" in event and "uuid" in event


def entries(event: Json) -> list[Entry] | None:
    match event.get("type"), event.get("subtype"):
        case ("system", "init") | ("keep_alive", _):
            return []
        case "rate_limit_event", _ if text_at(event, "rate_limit_info", "status") == "allowed":
            return []
        case "system", "api_retry":
            return [Entry("error", f"{event.get('error')} ({event.get('error_status')}), retrying")]
        case "system", _ if words := text_at(event, "content"):
            return [Entry("text", f"{words}\n")]
        case "assistant" | "user", _:
            return [_block(event, each) for each in objects_at(event, "message", "content")] or None
        case "result", _ if words := text_at(event, "result"):
            return [Entry("error" if event.get("is_error") else "message", words)]
        case "result", "success":
            return []
    return None


def _block(event: Json, block: Json) -> Entry:
    match block.get("type"):
        case "text" if event.get("type") == "user":
            return Entry("prompt", text_at(block, "text"))
        case "text":
            return Entry("error" if event.get("error") else "message", text_at(block, "text"))
        case "thinking":
            return Entry("thought", text_at(block, "thinking"))
        case "tool_use" if block.get("name") == "StructuredOutput":
            return Entry("message", as_json(block.get("input")), text_at(block, "id"))
        case "tool_use":
            return call(text_at(block, "id"), text_at(block, "name"), block.get("input"))
        case "tool_result":
            return _result(block)
    return Entry("text", f"{as_json(block)}\n")


def _result(block: Json) -> Entry:
    parts = (
        text_at(part, "text") or f"[{dig(part, 'type')}]" for part in objects_at(block, "content")
    )
    id, output = text_at(block, "tool_use_id"), text_at(block, "content") or "\n".join(parts)
    failed = bool(block.get("is_error"))
    if failed and (exited := _EXIT.match(output)):
        return result(id, output[exited.end() :], failed=True, exit_code=int(exited[1]))
    return result(id, output, failed=failed)
