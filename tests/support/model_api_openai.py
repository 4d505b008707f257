"""The scripted model's moves in OpenAI's Responses API."""

import json

from tests.support.model_server_wire import (
    STREAM,
    TOKENS_IN,
    TOKENS_OUT,
    Failure,
    Limit,
    NoCredit,
    Raw,
    Refuse,
    Shell,
    Tool,
    error_reply,
    event_stream,
    new_id,
    text_of,
)

FREE_TEXT_TOOLS = ("apply_patch", "exec")  # the second runs a script that calls the other tools


def add_file(path):
    return Tool(
        "apply_patch", {"input": f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch"}
    )


def http_error(status, headers=None, /, **error):
    return Raw(*error_reply(status, headers, **error))


def stream_error(code, message="scripted failure"):
    """The request is accepted, and the response then fails."""
    response = {"id": new_id("resp"), "error": {"code": code, "message": message}}
    return Raw(200, STREAM, event_stream({"type": "response.failed", "response": response}))


def full_window(until):
    """Headers that say that the week's allowance is used up."""
    window = {"used-percent": 100, "window-minutes": 10080, "reset-at": int(until)}
    return {f"x-codex-secondary-{name}": value for name, value in window.items()}


class OpenAi:
    """Codex."""

    @staticmethod
    def conversation(body):
        said = []
        for item in body["input"]:
            if item.get("role") == "user":
                said += [("user", part.get("text", "")) for part in item["content"]]
            elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
                said.append(("tool", str(item["output"])))
        return said

    @classmethod
    def respond(cls, move, body):
        form = (body.get("text") or {}).get("format") or {}
        if form.get("strict") and (fault := cls.not_strict(form["schema"])):
            move = Failure(400, f"Invalid schema for response_format: {fault}")
        match move:
            case Limit(until):
                headers = {
                    "x-codex-primary-used-percent": 100,
                    "x-codex-primary-window-minutes": 300,
                    "x-codex-primary-reset-at": int(until),
                }
                limit = {"type": "usage_limit_reached", "plan_type": "plus"}
                return error_reply(429, headers, **limit, resets_at=int(until))
            case Refuse():
                return error_reply(
                    401, code="invalid_api_key", message="Incorrect API key provided"
                )
            case NoCredit():
                quota = {"type": "insufficient_quota", "code": "insufficient_quota"}
                return error_reply(429, **quota, message="You exceeded your current quota")
            case Failure(status, message):
                return error_reply(status, message=message)
            case Shell(command):
                call = {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
                item = {"type": "function_call", "call_id": new_id("call"), **call}
            case Tool(name, {"input": text}) if name in FREE_TEXT_TOOLS:
                call = {"name": name, "input": text}
                item = {"type": "custom_tool_call", "call_id": new_id("call"), **call}
            case Tool(name, arguments):
                call = {"name": name, "arguments": json.dumps(arguments)}
                item = {"type": "function_call", "call_id": new_id("call"), **call}
            case _:
                content = [{"type": "output_text", "text": text_of(move)}]
                item = {"type": "message", "role": "assistant", "content": content}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        response = {"id": new_id("resp"), "usage": usage | {"total_tokens": TOKENS_IN + TOKENS_OUT}}
        events = event_stream(
            {"type": "response.created", "response": {"id": response["id"]}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        )
        return 200, STREAM, events

    @classmethod
    def not_strict(cls, schema):
        """The first of OpenAI's documented rules for strict schemas that this one breaks."""
        properties = schema.get("properties", {})
        if "default" in schema or ("$ref" in schema and len(schema) > 1):
            return "`default`, or a keyword beside `$ref`"
        if not schema.keys() & {"type", "$ref", "anyOf"}:
            return "a schema without a type"
        if schema.get("type") == "object":
            if schema.get("additionalProperties") is not False:
                return "additionalProperties must be false"
            if set(schema.get("required", ())) != set(properties):
                return "every property must be required"
        inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
        inner += [schema["items"]] if "items" in schema else []
        return next(filter(None, map(cls.not_strict, inner)), None)
