"""Claude Code, through `claude -p`."""

import json
from pathlib import Path

from autopilot.agents.adapter import Invocation
from autopilot.agents.events import (
    EventReader,
    Failure,
    ProviderError,
    dig,
    sort_status,
    tool_activity,
    total,
    words,
)
from autopilot.agents.json_extract import Json, amount
from autopilot.core.base import EDITING_ROLES
from autopilot.jobs.agent_protocol import AgentCommand

NOISE = r'^(?!\{)|^\{"type":"(rate_limit_event|keep_alive|system","subtype":"api_retry)"'
# Only the result puts its type last; a tool's input inside another event may say anything.
FINAL = r'^(?!\{"type":"(?!result"))\{.*"type":"result"'

_ERRORS: dict[str, Failure] = {
    "authentication_failed": "refused",
    "oauth_org_not_allowed": "refused",
    "billing_error": "refused",
    "rate_limit": "limit",
    "overloaded": "limit",
    "server_error": "limit",
}
_TOKENS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
_SMALLEST_CAP = 0.0001  # it rejects a cap of nothing


def launch(work: Invocation, program: tuple[str, ...], worktree: Path) -> AgentCommand:
    call = work.call
    edits = call.role in EDITING_ROLES
    schema = call.request.get("schema")
    cap = None if call.budget_usd is None else f"{max(call.budget_usd, _SMALLEST_CAP):.4f}"
    argv = (
        *program,
        *("-p", "--output-format", "stream-json", "--verbose"),
        # Otherwise the hooks and MCP servers of whatever is in the worktree would run.
        *work.option("user", "--setting-sources"),
        "--strict-mcp-config",
        *work.option("acceptEdits" if edits else "dontAsk", "--permission-mode"),
        *work.option(None if edits else "Read,Grep,Glob,Bash", "--tools"),
        *work.option("Bash", "--allowedTools", "--allowed-tools"),
        *work.option(json.dumps(schema) if schema else None, "--json-schema"),
        *work.option(call.model or work.agent.model, "--model"),
        *work.option(cap, "--max-budget-usd"),
        *work.option(work.session_id, "--resume"),
        *work.flags,
    )
    env = {
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that the first result is the last
        "CLAUDECODE": "",  # set if Claude Code started autopilot; this is no nested session
        **work.agent.env,
    }
    state = (
        work.place("CLAUDE_CONFIG_DIR", ".claude"),
        work.place("CLAUDE_CONFIG_DIR", "") / ".claude.json",
    )
    return AgentCommand(argv, call.prompt, env, noise=NOISE, final=FINAL, writable=state)


class Reader(EventReader):
    def __init__(self, work: Invocation) -> None:
        super().__init__(work)
        self._error = ""  # its name for what went wrong with the last request
        self._resets_at: float | None = None

    def read(self, event: Json) -> str | None:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self.session_id = words(event, "session_id")
            case "system", "api_retry":
                return self._retry(event)
            case "rate_limit_event", _:
                limit = event.get("rate_limit_info")
                rejected = words(limit, "status") == "rejected"
                self._resets_at = amount(dig(limit, "resetsAt")) if rejected else None
            case "assistant", _:
                return self._message(event)
            case "result", _:
                self._result(event)
                return ""
        return None

    def _retry(self, event: Json) -> str:
        error, status = words(event, "error"), amount(event.get("error_status"))
        outcome = _sort(error, status) if status else "limit"  # no status: no connection
        cause = f"{error} (HTTP {status:.0f})" if status else "cannot reach the provider"
        self.trouble = ProviderError(outcome, cause, self._resets_at)
        # It would try a bad key for three minutes. One retry is fair: it renews an expired token.
        self.hopeless = outcome == "refused" and total(event, "attempt") >= 2
        return f"retrying: {cause}"

    def _message(self, event: Json) -> str | None:
        self._error, self.trouble = words(event, "error"), None
        activity = None
        for block in dig(event, "message", "content") or ():
            if words(block, "type") == "tool_use":
                activity = tool_activity(words(block, "name"), block.get("input"))
            elif words(block, "text"):
                activity = self.text = block["text"]
        return activity

    def _result(self, event: Json) -> None:
        self.tokens += total(event.get("usage"), *_TOKENS)
        self.cost_usd = self._own_share(amount(event.get("total_cost_usd")))
        said = words(event, "result")
        # A failed request still has the subtype "success".
        self.finished = event.get("subtype") == "success" and not event.get("is_error")
        if self.finished:
            answer = event.get("structured_output")
            self.text, self.answer = said, answer if isinstance(answer, dict) else None
            return
        detail = said or "; ".join(map(str, event.get("errors") or ())) or words(event, "subtype")
        outcome = _sort(self._error, amount(event.get("api_error_status")))
        if event.get("api_error_status") == 400 and "organization has been disabled" in said:
            outcome = "refused"
        self.trouble = ProviderError(
            outcome, detail, self._resets_at if outcome == "limit" else None
        )

    def _own_share(self, running_total: float | None) -> float | None:
        earlier = (self.resumed.cost_usd if self.resumed else None) or 0
        if running_total is None or running_total < earlier - 1e-6:  # it started counting afresh
            return running_total
        return max(0.0, round(running_total - earlier, 8))


def _sort(error: str, status: float | None) -> Failure:
    return _ERRORS.get(error) or sort_status(status)
