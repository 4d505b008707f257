"""A scripted ACP agent, for what no real one can be made to do. It needs only the standard library.

Its argument is a JSON file that gives, for any method, the steps to take instead of the usual
response. What it receives is appended to that file's name plus `.log`.
"""

import json
import os
import sys

SESSION = "scripted-session"
USUAL = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {}},
    "session/new": {"sessionId": SESSION},
    "session/prompt": {"stopReason": "end_turn"},
}


def update(kind, /, session=SESSION, **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    return {"send": {"method": "session/update", "params": params}}


def say(text, kind="agent_message_chunk", **fields):
    return update(kind, content={"type": "text", "text": text}, **fields)


def tool(id, status, **fields):
    return update("tool_call", toolCallId=id, status=status, **fields)


def request(method, **params):
    """Waits for the client's response."""
    return {"send": {"id": "asked", "method": method, "params": params}, "wait": True}


def permission(call, *kinds):
    options = [{"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in kinds]
    return request("session/request_permission", sessionId=SESSION, toolCall=call, options=options)


def result(**fields):
    return {"respond": {"result": fields}}


def error(code, message, data=None):
    return {"respond": {"error": {"code": code, "message": message, "data": data}}}


def shell(command):
    """Its output goes straight to the client."""
    return {"shell": command}


def end(reason="end_turn", **fields):
    return result(stopReason=reason, **fields)


WAIT = {"wait": True}  # for the client's next message


class ScriptedAgent:
    """Writes the script. Keywords are methods, with `_` for `/`."""

    def __init__(self, folder, **script):
        self._file = folder / "acp-script.json"
        self._file.write_text(json.dumps({k.replace("_", "/", 1): v for k, v in script.items()}))
        self._log = folder / "acp-script.json.log"
        self._log.write_text("")
        argv = [sys.executable, "-I", "-S", __file__, str(self._file)]
        self.settings = {"kind": "acp", "argv": argv, "writable": [str(self._log)]}

    @property
    def received(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    @property
    def methods(self):
        return [message["method"] for message in self.received if "method" in message]

    @property
    def responses(self):
        return [m.get("result") or m["error"] for m in self.received if "method" not in m]


def _receive():
    line = sys.stdin.readline() or sys.exit()
    with open(f"{sys.argv[1]}.log", "a") as log:
        log.write(line)
    return json.loads(line)


def _send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _serve(script):
    while message := _receive():
        method = message.get("method")
        usual = [result(**USUAL.get(method, {}))] if method and "id" in message else []
        for step in script.get(method, usual):
            if "send" in step:
                _send(step["send"])
            if "respond" in step:
                _send({"id": message["id"], **step["respond"]})
            if "shell" in step:
                os.system(step["shell"])
            if "exit" in step:
                sys.exit(step["exit"])
            if "wait" in step:
                _receive()


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        _serve(json.load(file))
