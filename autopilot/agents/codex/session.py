"""Reads what Codex keeps out of its events: limits, and the calls it refused."""

import glob
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autopilot.agents.json_extract import Json, amount, dig, json_object, text_at

# A command's own output comes after a heading, so it cannot begin like this.
_REFUSAL = re.compile(
    r'\w+ failed.{0,200}?Rejected\(\\?"(?P<command>.*?)\\?"\)[" }]*$'
    r"|(?P<other>patch rejected: .*|approval policy is \w+; reject.*)"
)
_LOGGED = re.compile(r"^\S+ ERROR codex_core::tools::router: error=(.*)", re.MULTILINE)
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)")


@dataclass
class Turn:
    counts: list[Json] = field(default_factory=list)  # its `token_count` events
    refused: list[tuple[str, str]] = field(default_factory=list)  # what, and why
    ended_at: float | None = None

    def denials(self, stderr: str) -> list[str]:
        """Only its log has a subagent's, and those that a script of the model's has caught."""
        logged = filter(None, map(_refusal, _LOGGED.findall(stderr)))
        known = {why for _, why in self.refused}
        named = [why if why.startswith("`") else f"{what}: {why}" for what, why in self.refused]
        return named + [why for why in logged if why not in known]


def last_turn(home: Path, session_id: str) -> Turn:
    turn, calls = Turn(), {}
    for path in home.glob(f"sessions/*/*/*/rollout-*-{glob.escape(session_id)}.jsonl"):
        with suppress(OSError), path.open("rb") as lines:
            for item in (dig(json_object(line), "payload") for line in lines):
                match text_at(item, "type"):
                    case "task_started":
                        turn = Turn()
                    case "task_complete":
                        turn.ended_at = amount(item.get("completed_at"))
                    case "token_count":
                        turn.counts.append(item)
                    case "function_call" | "custom_tool_call":
                        calls[text_at(item, "call_id")] = _subject(item)
                    case "function_call_output" | "custom_tool_call_output":
                        what = calls.pop(text_at(item, "call_id"), "")
                        if why := _refusal(_error_in(item.get("output"))):
                            turn.refused.append((what, why))
    return turn


def _subject(call: Json) -> str:
    arguments = text_at(call, "arguments") or text_at(call, "input")
    files = ", ".join(_PATCHED.findall(arguments))
    return (text_at(json_object(arguments), "cmd") or files or arguments)[:100]


def _error_in(output: object) -> str:
    """Newer models call tools from a script, whose error is the last part of its output."""
    if isinstance(output, list) and output and text_at(output[0], "text").startswith("Script fail"):
        return text_at(output[-1], "text").removeprefix("Script error:\n")
    return output if isinstance(output, str) else ""


def _refusal(error: str) -> str | None:
    found = _REFUSAL.match(error)
    return found and (found["other"] or re.sub(r"""\\+(["'])""", r"\1", found["command"]))
