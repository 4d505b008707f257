"""Gemini CLI."""

import re
from pathlib import Path

from autopilot.agents.adapter import Invocation
from autopilot.agents.events import (
    EventReader,
    Failure,
    ProviderError,
    sort_status,
    tool_activity,
    total,
    words,
)
from autopilot.agents.json_extract import Json
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import AgentReport

NOISE = r'^(?!\{"type":)|^\{"type":"error"'  # it reports each retry on stderr
FINAL = r'^\{"type":"result"'

_EXIT_NO_LOGIN = 41
# It exits with the provider's HTTP status, of which an exit status keeps one byte.
_STATUS = {status % 256: status for status in (401, 402, 403, 408, 429, 500, 502, 503, 504, 529)}
_REFUSED = re.compile(r"API[ _]key[ _](not valid|invalid|expired)", re.IGNORECASE)  # HTTP 400
_BANNER = re.compile(r"^(YOLO mode|Warning:).*", re.MULTILINE)
_LIMIT = re.compile(r"exhausted your|RESOURCE_EXHAUSTED|fetch failed")


def launch(work: Invocation, program: tuple[str, ...], worktree: Path) -> AgentCommand:
    argv = (
        *program,
        *("--output-format", "stream-json"),
        # Lets it work here, yet leaves the worktree's hooks and MCP servers off.
        "--skip-trust",
        # For every role: its read-only modes cannot run tests, and the model can leave them.
        *work.option("yolo", "--approval-mode", "--yolo", "-y"),
        *work.option(work.agent.model, "--model", "-m"),
        *work.option(work.session_id, "--resume"),
        *work.flags,
    )
    env = {"GEMINI_CLI_TRUST_WORKSPACE": "", "NO_BROWSER": "true", **work.agent.env}
    state = (work.place("GEMINI_CLI_HOME", "") / ".gemini",)
    return AgentCommand(argv, work.call.prompt, env, noise=NOISE, final=FINAL, writable=state)


class Reader(EventReader):
    def __init__(self, work: Invocation) -> None:
        super().__init__(work)
        self._error = ""

    def read(self, event: Json) -> str | None:
        match event.get("type"):
            case "init":
                self.session_id = words(event, "session_id")
            case "message" if event.get("role") == "assistant":
                self.text += words(event, "content")
                return self.text[-200:]
            case "tool_use":
                self.text = ""  # what it said on the way is not its last message
                return tool_activity(words(event, "tool_name"), event.get("parameters"))
            case "result":
                self.finished = event.get("status") == "success"
                self.tokens = total(event.get("stats"), "total_tokens")
                self._error = words(event, "error", "message")
        return None

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        if exit_code == _EXIT_NO_LOGIN:
            self.trouble = ProviderError("refused", self._error or _BANNER.sub("", stderr))
        elif self._error:
            self.trouble = ProviderError(_sort(self._error, exit_code), self._error)
        return super().report(exit_code, stderr)


def _sort(message: str, exit_code: int | None) -> Failure:
    if _REFUSED.search(message):
        return "refused"
    return "limit" if _LIMIT.search(message) else sort_status(_STATUS.get(exit_code or 0))
