"""The scripted model's moves in Anthropic's Messages API."""

import json
import time

from tests.support.model_server_wire import (
    JSON,
    STREAM,
    TOKENS_IN,
    TOKENS_OUT,
    Answer,
    ExtraUsage,
    Failure,
    Limit,
    NoCredit,
    Refuse,
    Shell,
    Tool,
    error_reply,
    event_stream,
    new_id,
    text_of,
)


class Anthropic:
    """Claude Code and opencode."""

    @staticmethod
    def conversation(body):
        said = []
        for message in body["messages"]:
            content = message["content"] if message["role"] == "user" else []
            for block in (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            ):
                if block["type"] == "text":
                    said.append(("user", block["text"]))
                elif block["type"] == "tool_result":
                    said.append(("tool", str(block["content"])))
        return said

    @classmethod
    def respond(cls, move, body):
        match move:
            case Limit(until):
                headers = {
                    "retry-after": max(1, round(until - time.time())),
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": int(until),
                    "anthropic-ratelimit-unified-representative-claim": "five_hour",
                }
                message = "This request would exceed your account's rate limit."
                return error_reply(429, headers, type="rate_limit_error", message=message)
            case ExtraUsage(inner, until):
                status, headers, text = cls.respond(inner, body)
                limits = {
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": int(until),
                    "anthropic-ratelimit-unified-representative-claim": "seven_day",
                    "anthropic-ratelimit-unified-overage-status": "allowed",
                }
                return status, headers | limits, text
            case Refuse():
                return error_reply(401, type="authentication_error", message="invalid x-api-key")
            case NoCredit():
                message = "Your credit balance is too low to access the Anthropic API."
                return error_reply(400, type="invalid_request_error", message=message)
            case Failure(status, message):
                kind = {400: "invalid_request_error", 529: "overloaded_error"}
                return error_reply(status, type=kind.get(status, "api_error"), message=message)
        return cls._reply(cls._block(move, {tool["name"] for tool in body.get("tools", [])}), body)

    @staticmethod
    def _block(move, tools):
        if isinstance(move, Shell):
            name = "Bash" if "Bash" in tools else "bash"
            arguments = {"command": move.command, "description": "Scripted"}
        elif isinstance(move, Tool):
            name, arguments = move.name, move.arguments
        elif isinstance(move, Answer) and "StructuredOutput" in tools:
            name, arguments = "StructuredOutput", move.value
        else:
            return {"type": "text", "text": text_of(move)}
        return {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": arguments}

    @staticmethod
    def _reply(block, body):
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        message = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body.get("model", "claude-haiku-4-5"),  # a cloud has it in the path
        }
        stop = {"stop_reason": "end_turn" if block["type"] == "text" else "tool_use"}
        if not body.get("stream"):
            return 200, JSON, json.dumps({**message, **stop, "content": [block], "usage": usage})
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            arguments = json.dumps(block["input"])
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": arguments}
        start = {**message, "content": [], "usage": {**usage, "output_tokens": 1}}
        events = event_stream(
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": block | empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        )
        return 200, STREAM, events
