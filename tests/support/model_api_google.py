"""The scripted model's moves in Google's Gemini API."""

import json

from tests.support.model_server_wire import (
    STREAM,
    TOKENS_IN,
    TOKENS_OUT,
    Failure,
    Limit,
    NoCredit,
    Refuse,
    Shell,
    Tool,
    error_reply,
    text_of,
)


class Google:
    """Gemini CLI."""

    @staticmethod
    def conversation(body):
        parts = [part for c in body["contents"] if c["role"] == "user" for part in c["parts"]]
        return [
            ("user", part["text"]) if "text" in part else ("tool", str(part["functionResponse"]))
            for part in parts
        ]

    @staticmethod
    def respond(move, body):
        match move:
            case Limit():
                quota = {
                    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
                }
                exhausted = {"status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded"}
                return error_reply(429, code=429, **exhausted, details=[quota])
            case Refuse():
                return error_reply(
                    401, code=401, status="UNAUTHENTICATED", message="Bad credentials"
                )
            case NoCredit():
                return error_reply(402, code=402, message="Payment required")
            case Failure(status, message):
                return error_reply(status, code=status, message=message)
            case Shell(command):
                part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
            case Tool(name, arguments):
                part = {"functionCall": {"name": name, "args": arguments}}
            case _:
                part = {"text": text_of(move)}
        return Google.reply([part])

    @staticmethod
    def reply(parts, finish="STOP", tokens_in=TOKENS_IN):
        """The status, headers and text, which also make a `Raw` move."""
        chunk = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
            "usageMetadata": {
                "promptTokenCount": tokens_in,
                "candidatesTokenCount": TOKENS_OUT,
                "totalTokenCount": tokens_in + TOKENS_OUT,
            },
        }
        return 200, STREAM, f"data: {json.dumps(chunk)}\n\n"
