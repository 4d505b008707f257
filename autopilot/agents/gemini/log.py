"""Gemini CLI's events, as a conversation."""

from autopilot.agents.json_extract import Json, text_at
from autopilot.agents.log_entry import Entry, call, result


def recognises(event: Json) -> bool:
    return "timestamp" in event and any(key in event for key in ("session_id", "tool_id", "delta"))


def entries(event: Json) -> list[Entry] | None:
    id, error = text_at(event, "tool_id"), text_at(event, "error", "message")
    match event.get("type"):
        case "init":
            return []
        case "message" if isinstance(words := event.get("content"), str):
            if event.get("role") == "user":
                return [Entry("prompt", words)]
            return [Entry("message", words, partial=bool(event.get("delta")))]
        case "tool_use":
            return [call(id, text_at(event, "tool_name"), event.get("parameters"))]
        case "tool_result":
            output = text_at(event, "output")
            whole = error if output.rstrip(".") in error else f"{output}\n{error}"
            return [result(id, whole, failed=event.get("status") == "error")]
        case "error" | "result" if words := error or text_at(event, "message"):
            return [Entry("error", words)]
        case "result" if event.get("status") == "success":
            return []
    return None
