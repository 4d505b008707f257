"""A scripted model on loopback, for the real agent CLIs to talk to.

    with ModelServer() as model:
        model.on("# autopilot: implement", Shell("echo hi > a.txt"), Answer({"summary": "Added"}))
        model.on(("# autopilot: review", "pr2"), Limit(until=time.time() + 60))
        settings = {"agents": {"claude": model.agent("claude")}}

A script plays when the prompt holds all of its phrases, and the newest such script wins. It makes
one move per request; a function among the moves is called with the Request to choose one.
"""

import json
import threading
import time
from dataclasses import astuple, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_api_anthropic import Anthropic
from tests.support.model_api_chat import ChatCompletions
from tests.support.model_api_google import Google
from tests.support.model_api_openai import OpenAi
from tests.support.model_server_clis import acp_settings, agent_settings
from tests.support.model_server_wire import (
    Answer,
    Failure,
    Limit,
    NoCredit,
    Raw,
    Refuse,
    Say,
    Shell,
    Tool,
)

__all__ = [
    "Answer",
    "Failure",
    "Hang",
    "Limit",
    "ModelServer",
    "NoCredit",
    "Raw",
    "Refuse",
    "Say",
    "Shell",
    "Tool",
]


class Hang:
    """No response, until the server closes."""


@dataclass
class Request:
    prompt: str  # the user message that chose the script; empty if none did
    outputs: list[str]  # of the tools that have run since
    body: dict
    time: float
    move: object = None

    def mentions(self, text):
        return text in json.dumps(self.body)


class ModelServer:
    def __init__(self):
        self.requests = []
        self._scripts = []
        self._closed = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def on(self, phrases, *moves):
        self._scripts.insert(0, ((phrases,) if isinstance(phrases, str) else phrases, moves))

    def agent(self, kind):
        """The entry under `agents` in autopilot.yaml for that CLI, pointed at this server."""
        return agent_settings(kind, self.url)

    def acp_agent(self, cli):
        """The same, for a CLI in its ACP mode."""
        return acp_settings(cli, self.url)

    def asked(self, phrase):
        return [request for request in self.requests if phrase in request.prompt]

    def _play(self, conversation, body):
        prompt, outputs, moves = self._find_script(conversation)
        request = Request(prompt, outputs, body, time.time())
        move = moves[min(len(outputs), len(moves) - 1)]
        request.move = move(request) if callable(move) else move
        self.requests.append(request)
        return request.move

    def _find_script(self, conversation):
        outputs = []
        for speaker, text in reversed(conversation):
            if speaker == "tool":
                outputs.insert(0, text)
                continue
            for phrases, moves in self._scripts:
                if all(phrase in text for phrase in phrases):
                    return text, outputs, moves
        return "", outputs, [Failure(400, "the scripted model has no script for this prompt")]


def dialect_for(path):
    path = path.partition("?")[0]
    if path == "/v1/messages":
        return Anthropic
    if path == "/v1/responses":
        return OpenAi
    if path == "/v1/chat/completions":
        return ChatCompletions
    return Google if path.endswith(":streamGenerateContent") else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        dialect = dialect_for(self.path)
        if dialect is None:
            self.send_error(404)
            return
        body = json.loads(sent)
        move = self.server.model._play(dialect.conversation(body), body)
        if isinstance(move, Hang):
            self.server.model._closed.wait()
            return
        status, headers, text = (
            astuple(move) if isinstance(move, Raw) else dialect.respond(move, body)
        )
        self.send_response(status)
        for name, value in {**headers, "content-length": len(text.encode())}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.send_error(404)

    do_HEAD = do_GET

    def do_CONNECT(self):
        """It is also the CLIs' proxy, so that nothing leaves the machine."""
        if f"http://{self.path}" != self.server.model.url:
            self.send_error(404)
            return
        self.send_response(200)  # Qwen Code ignores NO_PROXY. Its request follows
        self.end_headers()
        self.close_connection = False

    def log_message(self, *_):
        pass
