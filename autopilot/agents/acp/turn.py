"""Follows one prompt turn: makes events of the agent's updates, and answers what it asks."""

import re
from collections.abc import Callable
from typing import Any

from autopilot.agents.acp.log import result_fields
from autopilot.agents.json_extract import Json, amount, dig, text_at, total
from autopilot.jobs.job import MAX_ANSWER_BYTES

Emit = Callable[..., None]  # takes the kind of an event, and its fields as keywords

# Gemini CLI gives such notices as thoughts. They decide no outcome, since a model may write them.
_RETRY = re.compile(r"\W*(retry \d|retrying|reconnecting)", re.IGNORECASE)
# How a call fails that the agent's own rules forbid. It only adds a line to the log and the report.
_FORBIDDEN = re.compile(r"Tool .*denied by (policy|permission)|The user has specified a rule")
_LONGEST_MESSAGE = MAX_ANSWER_BYTES + 100_000  # characters, with room for words before the answer
_SUBJECTS = ("command", "url", "query")


class Turn:
    def __init__(self, session: str, emit: Emit, *, web_access: bool) -> None:
        self.session, self._emit, self._web_access = session, emit, web_access
        self.cancelled = False
        self._calls: dict[str, Json] = {}  # the kind and title of each tool call, by id
        self._running: set[str] = set()
        self._text, self._cut, self._message_id = "", False, None
        self._progressed = False
        self._counted_tokens = False

    def update(self, session: str, update: Json) -> None:
        text = text_at(update, "content", "text")
        match update.get("sessionUpdate"):
            case "agent_message_chunk" | "agent_thought_chunk" if _RETRY.match(text):
                self._running.clear()
                if update["sessionUpdate"] == "agent_thought_chunk":
                    self._emit("retrying", text=text[:1000])
                    self._end_message()
                elif session == self.session:
                    self._add_text(text, update.get("messageId"))
            case _ if session != self.session:  # a subagent's words are not the answer
                self._progressed = True
            case "agent_message_chunk" if text:
                self._running.clear()  # some never say that a call has ended
                self._add_text(text, update.get("messageId"))
                self._progressed = True
            case "agent_thought_chunk" | "user_message_chunk" if text:
                self._end_message()
                self._progressed = True
            case "tool_call" | "tool_call_update":
                self._track(update)
            case "plan" | "compaction_summary_chunk":
                self._progressed = True
            case "usage_update" if text_at(update, "cost", "currency").upper() == "USD":
                self._emit("cost", total_usd=amount(dig(update, "cost", "amount")))
        usage = update.get("usage") or dig(update, "_meta", "usage")  # the latter is Qwen Code's
        if tokens := total(usage, "totalTokens"):
            self._counted_tokens = True
            self._emit("tokens", count=tokens, usage=usage, model=update.get("model"))

    def permit(self, request: Json) -> Json:
        """Never an "always" choice, which an agent may write into the user's settings."""
        call = self._track(request.get("toolCall") or {})
        options = {text_at(o, "kind"): o.get("optionId") for o in objects(request.get("options"))}
        wanted = self._web_access or call["kind"] != "fetch"
        if self.cancelled:
            return {"outcome": "cancelled"}
        if wanted and "allow_once" in options:
            return {"outcome": "selected", "optionId": options["allow_once"]}
        self._running.discard(call["id"])
        why = "it can only be allowed for good" if wanted else "`web_access` is off"
        self._emit("denied", text=f"{call['title'] or 'A tool'} ({why})")
        if "reject_once" in options:
            return {"outcome": "selected", "optionId": options["reject_once"]}
        return {"outcome": "cancelled"}

    def pulse(self) -> None:
        """Keeps the job from counting as idle, if it is not."""
        if self._progressed or self._running:
            self._emit("working")
        self._progressed = False

    def finish(self, response: Json) -> None:
        self._end_message(last=True)
        usage, models = response.get("usage"), dig(response, "_meta", "quota", "model_usage")
        if not self._counted_tokens and (tokens := total(usage, "totalTokens")):
            self._emit("tokens", count=tokens, usage=usage, models=models, summed=True)

    def _track(self, update: Json) -> Json:
        id = text_at(update, "toolCallId")
        if id not in self._calls:
            self._end_message()
        earlier = self._calls.get(id, {})
        call = self._calls[id] = {
            "id": id,
            "kind": update.get("kind") or earlier.get("kind"),
            "title": _title(update) or earlier.get("title") or "",
        }
        if not earlier or call["title"] != earlier["title"]:
            self._emit("tool", text=call["title"], id=id, does=call["kind"])
        if update.get("status") == "failed" and (rule := _forbidding_words(update)):
            self._emit("denied", text=call["title"] or rule)
        # Gemini CLI and Qwen Code leave a call `pending` while it runs.
        if update.get("status") in ("completed", "failed"):
            self._running.discard(id)
            self._emit("result", id=id, **result_fields(update))
        elif update.get("status") or not earlier:
            self._running.add(id)
        self._progressed = True
        return call

    def _add_text(self, text: str, message_id: Any) -> None:
        if message_id and message_id != self._message_id:
            self._end_message()
            self._message_id = message_id
        self._text += text
        if len(self._text) > _LONGEST_MESSAGE:
            self._text, self._cut = self._text[-MAX_ANSWER_BYTES:], True

    def _end_message(self, *, last: bool = False) -> None:
        """A message is printed whole: in pieces, a secret in it could not be masked."""
        if self._text:
            self._emit("message", text=self._text, last=last, cut=self._cut)
        self._text, self._cut = "", False


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _forbidding_words(call: Json) -> str:
    said = (text_at(part, "content", "text")[:1000] for part in objects(call.get("content")))
    return next(filter(_FORBIDDEN.match, said), "")


def _title(call: Json) -> str:
    title = text_at(call, "title")
    subject = next(filter(None, (text_at(call, "rawInput", key) for key in _SUBJECTS)), "")
    return (title if subject in title else f"{title} {subject}").strip()[:1000]
