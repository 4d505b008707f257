"""Claude Code, through `claude -p`."""

import json
from pathlib import Path

from autopilot.agents.adapter import (
    CliAdapter,
    ErrorClass,
    ProviderError,
    classify_status,
    tool_activity,
)
from autopilot.agents.json_extract import Json, amount, dig, text_at, total
from autopilot.core.base import EDITING_ROLES
from autopilot.jobs.agent_protocol import AgentCommand

_ERRORS: dict[str, ErrorClass] = {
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


class ClaudeAdapter(CliAdapter):
    NOISE = r'^(?!\{)|^\{"type":"(rate_limit_event|keep_alive|system","subtype":"api_retry)"'
    # Only the result puts its type last; a tool's input inside another event may say anything.
    FINAL = r'^(?!\{"type":"(?!result"))\{.*"type":"result"'

    _error_name = ""  # its name for what went wrong with the last request
    _resets_at: float | None = None

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        call = self.call
        edits = call.role in EDITING_ROLES
        schema = call.request.get("schema")
        cap = None if call.budget_usd is None else f"{max(call.budget_usd, _SMALLEST_CAP):.4f}"
        argv = (
            *program,
            *("-p", "--output-format", "stream-json", "--verbose"),
            # Otherwise the hooks and MCP servers of whatever is in the worktree would run.
            *self.option("user", "--setting-sources"),
            "--strict-mcp-config",
            *self.option("acceptEdits" if edits else "dontAsk", "--permission-mode"),
            *self.option(None if edits else "Read,Grep,Glob,Bash", "--tools"),
            *self.option("Bash", "--allowedTools", "--allowed-tools"),
            *self.option(json.dumps(schema) if schema else None, "--json-schema"),
            *self.option(call.model or self.agent.model, "--model"),
            *self.option(cap, "--max-budget-usd"),
            *self.option(self.resume_id, "--resume"),
            *self.flags,
        )
        env = {
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that the first result is the last
            "CLAUDECODE": "",  # set if Claude Code started autopilot; this is no nested session
        }
        state = self.state_folder("CLAUDE_CONFIG_DIR", ".claude")
        settings = self.state_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        return self.command(argv, env, state, settings)

    def read(self, event: Json) -> str | None:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self.session_id = text_at(event, "session_id")
            case "system", "api_retry":
                return self._retry(event)
            case "rate_limit_event", _:
                limit = event.get("rate_limit_info")
                rejected = text_at(limit, "status") == "rejected"
                self._resets_at = amount(dig(limit, "resetsAt")) if rejected else None
            case "assistant", _:
                return self._message(event)
            case "result", _:
                self._result(event)
                return ""
        return None

    def _retry(self, event: Json) -> str:
        error, status = text_at(event, "error"), amount(event.get("error_status"))
        outcome = _classify(error, status) if status else "limit"  # no status: no connection
        cause = f"{error} (HTTP {status:.0f})" if status else "cannot reach the provider"
        self.error = ProviderError(outcome, cause, self._resets_at)
        # It would try a bad key for three minutes. One retry is fair: it renews an expired token.
        self.hopeless = outcome == "refused" and total(event, "attempt") >= 2
        return f"retrying: {cause}"

    def _message(self, event: Json) -> str | None:
        self._error_name, self.error = text_at(event, "error"), None
        activity = None
        for block in dig(event, "message", "content") or ():
            if text_at(block, "type") == "tool_use":
                activity = tool_activity(text_at(block, "name"), block.get("input"))
            elif text_at(block, "text"):
                activity = self.text = block["text"]
        return activity

    def _result(self, event: Json) -> None:
        self.tokens += total(event.get("usage"), *_TOKENS)
        self.cost_usd = self._cost_of_this_job(amount(event.get("total_cost_usd")))
        message = text_at(event, "result")
        # A failed request still has the subtype "success".
        self.finished = event.get("subtype") == "success" and not event.get("is_error")
        if self.finished:
            answer = event.get("structured_output")
            self.text, self.answer = message, answer if isinstance(answer, dict) else None
            return
        detail = (
            message or "; ".join(map(str, event.get("errors") or ())) or text_at(event, "subtype")
        )
        outcome = _classify(self._error_name, amount(event.get("api_error_status")))
        if event.get("api_error_status") == 400 and "organization has been disabled" in message:
            outcome = "refused"
        resets_at = self._resets_at if outcome == "limit" else None
        self.error = ProviderError(outcome, detail, resets_at)

    def _cost_of_this_job(self, running_total: float | None) -> float | None:
        earlier = (self.resumed.cost_usd if self.resumed else None) or 0
        if running_total is None or running_total < earlier - 1e-6:  # it started counting afresh
            return running_total
        return max(0.0, round(running_total - earlier, 8))


def _classify(error: str, status: float | None) -> ErrorClass:
    return _ERRORS.get(error) or classify_status(status)
