"""Gemini CLI."""

import re
from pathlib import Path

from autopilot.agents.adapter import (
    CliAdapter,
    ErrorClass,
    ProviderError,
    classify_status,
    tool_activity,
)
from autopilot.agents.json_extract import Json, text_at, total
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import AgentReport

_EXIT_NO_LOGIN = 41
# It exits with the provider's HTTP status, of which an exit status keeps one byte.
_STATUS = {status % 256: status for status in (401, 402, 403, 408, 429, 500, 502, 503, 504, 529)}
_REFUSED = re.compile(r"API[ _]key[ _](not valid|invalid|expired)", re.IGNORECASE)  # HTTP 400
_BANNER = re.compile(r"^(YOLO mode|Warning:).*", re.MULTILINE)
_LIMIT = re.compile(r"exhausted your|RESOURCE_EXHAUSTED|fetch failed")


class GeminiAdapter(CliAdapter):
    NOISE = r'^(?!\{"type":)|^\{"type":"error"'  # it reports each retry on stderr
    FINAL = r'^\{"type":"result"'

    _message = ""  # of the error in its result

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        argv = (
            *program,
            *("--output-format", "stream-json"),
            # Lets it work here, yet leaves the worktree's hooks and MCP servers off.
            "--skip-trust",
            # For every role: its read-only modes cannot run tests, and the model can leave them.
            *self.option("yolo", "--approval-mode", "--yolo", "-y"),
            *self.option(self.agent.model, "--model", "-m"),
            *self.option(self.resume_id, "--resume"),
            *self.flags,
        )
        env = {"GEMINI_CLI_TRUST_WORKSPACE": "", "NO_BROWSER": "true"}
        return self.command(argv, env, self.state_folder("GEMINI_CLI_HOME", "") / ".gemini")

    def read(self, event: Json) -> str | None:
        match event.get("type"):
            case "init":
                self.session_id = text_at(event, "session_id")
            case "message" if event.get("role") == "assistant":
                self.text += text_at(event, "content")
                return self.text[-200:]
            case "tool_use":
                self.text = ""  # what it said on the way is not its last message
                return tool_activity(text_at(event, "tool_name"), event.get("parameters"))
            case "result":
                self.finished = event.get("status") == "success"
                self.tokens = total(event.get("stats"), "total_tokens")
                self._message = text_at(event, "error", "message")
        return None

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        if exit_code == _EXIT_NO_LOGIN:
            self.error = ProviderError("refused", self._message or _BANNER.sub("", stderr))
        elif self._message:
            self.error = ProviderError(_classify(self._message, exit_code), self._message)
        return super().report(exit_code, stderr)


def _classify(message: str, exit_code: int | None) -> ErrorClass:
    if _REFUSED.search(message):
        return "refused"
    return "limit" if _LIMIT.search(message) else classify_status(_STATUS.get(exit_code or 0))
