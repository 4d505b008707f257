"""The events of our ACP client, as a conversation; and what it logs of a call that has ended."""

from autopilot.agents.json_extract import Json, dig, text_at
from autopilot.agents.log_entry import Entry, Kind, change, objects_at, result

_KINDS: dict[str, Kind] = {"execute": "command", "edit": "edit"}
_LONGEST_OUTPUT = 100_000


def recognises(event: Json) -> bool:
    return "acp" in event


def entries(event: Json) -> list[Entry] | None:
    id, text = text_at(event, "id"), text_at(event, "text")
    match event.get("acp"):
        case "session" | "working" | "tokens" | "cost":
            return []
        case "message":
            return [Entry("message", text)]
        case "tool":
            return [Entry(_KINDS.get(text_at(event, "does"), "tool"), text, id)]
        case "result":
            ended = result(id, text, failed=bool(event.get("failed")), exit_code=event.get("exit"))
            ended.change = text_at(event, "change")
            return [ended]
        case "denied" | "retrying":
            return [Entry("error", f"{event['acp']}: {text}")]
        case "end" if event.get("reason") == "end_turn":
            return []
        case "end" if set(event) == {"acp", "failure"}:
            return [Entry("error", text_at(event, "failure"))]
        case "end" if words := text_at(event, "error", "message"):
            return [Entry("error", words)]
    return None


def result_fields(update: Json) -> Json:
    """For the event `result`, from the last update of a tool call."""
    parts = objects_at(update, "content")
    texts = filter(None, (text_at(part, "content", "text") for part in parts))
    changes = (change(text_at(part, "oldText"), text_at(part, "newText")) for part in parts)
    return {
        "text": _last_lines("\n".join(texts)),
        "change": _last_lines("\n".join(filter(None, changes))),
        "failed": update.get("status") == "failed",
        "exit": dig(update, "rawOutput", "metadata", "exit"),  # opencode's
    }


def _last_lines(text: str) -> str:
    """Whole ones, since a part of a secret could not be masked."""
    if len(text) <= _LONGEST_OUTPUT:
        return text
    return "[earlier output dropped]\n" + text[-_LONGEST_OUTPUT:].partition("\n")[2]
