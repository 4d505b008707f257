"""The server on the wire, against what the MCP specification asks. The planner is scripted."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support.delivery import plan_with_todo
from tests.support.project import pr
from tests.support.waiting import is_gone, wait_for

pytestmark = pytest.mark.slow

AMEND = {"plan": "story", "action": "amend", "note": "Write c.txt too"}


class Wire:
    def __init__(self, process):
        self.process = process

    def send(self, method, params, **id):
        message = {"jsonrpc": "2.0", **id, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message) + "\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, params):
        self.send(method, params, id="asked")
        while (message := self.read()).get("id") != "asked":
            assert "id" not in message  # a notification, and no answer to a cancelled call
        return message


@pytest.fixture
def wire(project):
    argv, pipe = [sys.executable, "-P", "-m", "autopilot", "mcp"], subprocess.PIPE
    with subprocess.Popen(argv, cwd=project.path, stdin=pipe, stdout=pipe, text=True) as process:
        wire, client = Wire(process), {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        assert wire.ask("initialize", hello)["result"]["protocolVersion"] == "2025-06-18"
        wire.send("notifications/initialized", {})
        yield wire
        process.kill()


def test_an_unknown_tool_is_a_protocol_error_and_schemas_admit_no_other_argument(wire):
    answer = wire.ask("tools/call", {"name": "autopilot_approve", "arguments": {}})
    assert answer["error"]["code"] == -32602 and "autopilot_approve" in answer["error"]["message"]

    tools = wire.ask("tools/list", {})["result"]["tools"]
    assert [tool["inputSchema"]["additionalProperties"] for tool in tools] == [False] * 8


@pytest.mark.parametrize("ending", ["cancelled", "input closed", "SIGTERM"])
def test_a_long_call_reports_progress_and_its_agent_stops_when_the_host_gives_up(
    project, wire, ending
):
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.agent("plan", "echo $$ > $DESK/pid; reach begun; await never")
    call = {"name": "autopilot_steer", "arguments": AMEND, "_meta": {"progressToken": "t"}}
    wire.send("tools/call", call, id=1)
    project.reached("begun")
    planner = int((project.desk / "pid").read_text())

    first, second = wire.read()["params"], wire.read()["params"]
    assert first["progressToken"] == "t" and first["progress"] < second["progress"]
    if ending == "cancelled":
        wire.send("notifications/cancelled", {"requestId": 1})
    elif ending == "input closed":
        wire.process.stdin.close()
    else:
        wire.process.send_signal(signal.SIGTERM)

    wait_for(lambda: is_gone(planner))
    if ending == "cancelled":
        assert wire.ask("ping", {})["result"] == {}
    else:
        wire.process.wait(30)
