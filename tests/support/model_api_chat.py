"""The scripted model's moves in OpenAI's Chat Completions API, which many providers copy."""

import json

from tests.support.model_api_openai import OpenAi
from tests.support.model_server_wire import (
    JSON,
    STREAM,
    TOKENS_IN,
    TOKENS_OUT,
    Answer,
    Say,
    Shell,
    Tool,
    new_id,
    text_of,
)

USAGE = {
    "prompt_tokens": TOKENS_IN,
    "completion_tokens": TOKENS_OUT,
    "total_tokens": TOKENS_IN + TOKENS_OUT,
}


class ChatCompletions:
    """Qwen Code."""

    @staticmethod
    def conversation(body):
        said = []
        for message in body["messages"]:
            content = message.get("content") or []
            texts = [content] if isinstance(content, str) else [p.get("text", "") for p in content]
            if message["role"] == "user":
                said += [("user", text) for text in texts]
            elif message["role"] == "tool":
                said.append(("tool", "".join(texts)))
        return said

    @staticmethod
    def respond(move, body):
        if isinstance(move, Shell):
            move = Tool("run_shell_command", {"command": move.command, "is_background": False})
        match move:
            case Tool(name, arguments):
                function = {"name": name, "arguments": json.dumps(arguments)}
                call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
                message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
            case Say() | Answer():
                message, reason = {"role": "assistant", "content": text_of(move)}, "stop"
            case _:
                return OpenAi.respond(move, {})  # the two APIs have the same errors
        reply = {"id": new_id("chatcmpl"), "model": body["model"], "usage": USAGE}
        streamed = body.get("stream")
        choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": reason}
        text = json.dumps(reply | {"choices": [choice]})
        return (200, STREAM, f"data: {text}\n\ndata: [DONE]\n\n") if streamed else (200, JSON, text)
