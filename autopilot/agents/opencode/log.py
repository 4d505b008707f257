"""opencode's events, as a conversation."""

from autopilot.agents.json_extract import Json, dig, text_at
from autopilot.agents.log_entry import Entry, call, result


def recognises(event: Json) -> bool:
    return "sessionID" in event and "timestamp" in event


def entries(event: Json) -> list[Entry] | None:
    match event.get("type"):
        case "step_start" | "step_finish":
            return []
        case "text" | "reasoning" if words := text_at(event, "part", "text"):
            return [Entry("message" if event["type"] == "text" else "thought", words)]
        case "tool_use" if state := dig(event, "part", "state"):  # sent once the call has ended
            id, error = text_at(event, "part", "callID"), text_at(state, "error")
            output, code = error or text_at(state, "output"), dig(state, "metadata", "exit")
            return [
                call(id, text_at(event, "part", "tool"), dig(state, "input")),
                result(id, output, failed=bool(error), exit_code=code),
            ]
        case "error" if words := text_at(event, "error", "data", "message"):
            return [Entry("error", words)]
    return None
