"""Claude Code, through `claude -p`."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from autopilot.agents.adapter import Account, CliAdapter, ProviderError, tool_activity
from autopilot.agents.claude.account import billed_account, current_login
from autopilot.agents.claude.project import deny_rules, write_plugin
from autopilot.agents.claude.usage import Usage
from autopilot.agents.executable import split_argv
from autopilot.agents.json_extract import Json, amount, dig, text_at, total
from autopilot.core.base import EDITING_ROLES
from autopilot.core.settings import AgentSettings
from autopilot.core.state import Session
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import AgentReport

_TOKENS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
_SMALLEST_CAP = 0.0001  # it rejects a cap of nothing
_TOOLS = ("Read", "Grep", "Glob", "Bash", "Skill", "Agent")  # of every role
_WEB_TOOLS = ("WebFetch", "WebSearch")
_ENV = {
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that the first result is the last
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",  # or an `@path` in the prompt would attach that file
    "CLAUDECODE": "",  # set if Claude Code started autopilot; this is no nested session
}


class ClaudeAdapter(CliAdapter):
    NOISE = r'^(?!\{)|^\{"type":"(rate_limit_event|keep_alive|system","subtype":"api_retry)"'
    # Only the result puts its type last; a tool's input inside another event may say anything.
    FINAL = r'^(?!\{"type":"(?!result"))\{.*"type":"result"'

    _worktree = ""
    _error_name = ""  # its name for what went wrong with the last request
    _running_total: float | None = None  # the list price of the whole conversation
    _too_long = False

    @classmethod
    async def account(
        cls, agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
    ) -> Account | None:
        command = _with_settings(program, split_argv(agent)[1])
        return await asyncio.to_thread(billed_account, command, env, agent.env)

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        call = self.call
        edits = call.role in EDITING_ROLES
        schema = call.request.get("schema")
        tools = ",".join((*_TOOLS, *(_WEB_TOOLS if self.web_access else ())))
        denied = (*deny_rules(self.checkout), *(() if self.web_access else _WEB_TOOLS))
        argv = (
            *program,
            *("-p", "--output-format", "stream-json", "--verbose"),
            # Otherwise the hooks and MCP servers of whatever is in the worktree would run.
            *self.option("user", "--setting-sources"),
            "--strict-mcp-config",
            *("--plugin-dir", str(write_plugin(self.folder, self.checkout, call.declared))),
            *self.option("acceptEdits" if edits else "dontAsk", "--permission-mode"),
            *self.option(None if edits else tools, "--tools"),
            *self.option(tools, "--allowedTools", "--allowed-tools"),
            # These add to the user's own. A second `--settings` would replace the first.
            *(f"--disallowedTools={rule}" for rule in denied),
            *self.option(json.dumps(schema) if schema else None, "--json-schema"),
            *self.option(call.model or self.agent.model, "--model"),
            *self.option(self._cap(program), "--max-budget-usd"),
            *self.option(self.resume_id, "--resume"),
            *_files_from(self.checkout, self.flags),
        )
        state = self.state_folder("CLAUDE_CONFIG_DIR", ".claude")
        settings = self.state_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        return self.command(argv, _ENV, state, settings)

    def _cap(self, program: tuple[str, ...]) -> str | None:
        """It counts list prices against the cap, even those that a subscription covers."""
        if self.call.budget_usd is None:
            return None
        env = {**self.inherited, **_ENV, **self.agent.env}
        login = current_login(_with_settings(program, self.flags), env, self.checkout)
        covered = login and login.subscription
        return None if covered else f"{max(self.call.budget_usd, _SMALLEST_CAP):.4f}"

    @cached_property
    def _usage(self) -> Usage:
        return Usage()

    @cached_property
    def _calls(self) -> dict[str, str]:
        """The tool calls so far, by id."""
        return {}

    def read(self, event: Json) -> str | None:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self.session_id = text_at(event, "session_id")
                self._worktree = text_at(event, "cwd")
                self._usage.has_key = text_at(event, "apiKeySource") not in ("", "none")
                self._usage.was_subscription = getattr(self.resumed, "subscription", False)
            case "system", "api_retry":
                return self._retry(event)
            case "system", "permission_denied":
                self._deny(text_at(event, "tool_use_id"), text_at(event, "tool_name"))
            case "user", _:  # a file that a rule denies gets no event of its own
                for result in event.get("tool_result_meta") or ():
                    if text_at(result, "permission_decision", "decision") == "reject":
                        self._deny(text_at(result, "id"), "a tool")
            case "rate_limit_event", _ if isinstance(event.get("rate_limit_info"), dict):
                self._usage.note_limits(event["rate_limit_info"])
            case "assistant", _:
                return self._message(event)
            case "result", _:
                self._result(event)
                return ""
        return None

    def session(self) -> Session:
        earlier = self.resumed.cost_usd if self.resumed else None
        cost = earlier if self._running_total is None else self._running_total
        session = Session(agent=self.call.agent, id=self.session_id, cost_usd=cost)
        return session.model_copy(update={"subscription": self._usage.subscription})

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        report = super().report(exit_code, stderr)
        if report.cost_usd is None and not self._usage.paid_share:  # stopped, and it cost nothing
            report.cost_usd = 0
        if self._too_long:  # it could not compact the conversation, and would fail on it again
            report.session = None
        return report

    def _retry(self, event: Json) -> str:
        name, status = text_at(event, "error"), amount(event.get("error_status"))
        error = self._usage.error(name, status, f"{name} (HTTP {status:.0f})" if status else name)
        if not status and error.outcome != "refused":
            error = ProviderError("limit", "cannot reach the provider")
        self.error = error
        # It would try a bad key for three minutes. One retry is fair: it renews an expired token.
        self.hopeless = error.outcome == "refused" and total(event, "attempt") >= 2
        return f"retrying: {error.detail}"

    def _message(self, event: Json) -> str | None:
        self._error_name, self.error = text_at(event, "error"), None
        tokens = total(dig(event, "message", "usage"), *_TOKENS)
        self._usage.requests[text_at(event, "message", "id")] = tokens
        activity = None
        for block in dig(event, "message", "content") or ():
            if text_at(block, "type") == "tool_use":
                activity = tool_activity(text_at(block, "name"), block.get("input"))
                self._calls[text_at(block, "id")] = activity
            elif text_at(block, "text"):
                activity = self.text = block["text"]
        return activity

    def _deny(self, id: str, otherwise: str) -> None:
        call = self._calls.setdefault(id, otherwise)
        self.denied += (call.replace(f"{self._worktree}/", "") if self._worktree else call,)

    def _result(self, event: Json) -> None:
        self.tokens += total(event.get("usage"), *_TOKENS)
        self._count_cost(amount(event.get("total_cost_usd")))
        for denial in event.get("permission_denials") or ():
            call = tool_activity(text_at(denial, "tool_name"), dig(denial, "tool_input"))
            self._deny(text_at(denial, "tool_use_id"), call)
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
        status = amount(event.get("api_error_status"))
        self._too_long = event.get("terminal_reason") == "prompt_too_long" or status == 413
        self.error = self._usage.error(self._error_name, status, detail)

    def _count_cost(self, running_total: float | None) -> None:
        if running_total is None:
            return
        self._running_total = running_total
        earlier = (self.resumed.cost_usd if self.resumed else None) or 0
        afresh = running_total < earlier - 1e-6  # it did not go on from the earlier total
        price = running_total if afresh else max(0.0, running_total - earlier)
        self.cost_usd = round(price * self._usage.paid_share, 8)
        self.covered_usd = round(price * (1 - self._usage.paid_share), 8)


def _with_settings(program: Sequence[str], flags: Sequence[str]) -> tuple[str, ...]:
    """The program with the settings that a job has, which may choose the account."""
    names = ("--settings", "--setting-sources")
    own = [f"{flag}={value}" for flag, value in _values(flags) if flag in names and value]
    return *program, "--setting-sources=user", *own


def _files_from(checkout: Path, flags: Sequence[str]) -> Iterator[str]:
    """The flags, with relative settings files taken from the checkout: those can hold hooks."""
    for word, (flag, value) in zip(flags, _values(flags), strict=True):
        is_file = flag in ("--settings", "--mcp-config") and value.lstrip()[:1] not in ("", "{")
        yield word.removesuffix(value) + str(checkout / value) if is_file else word


def _values(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """For each word, the flag that it belongs to and the value that it gives, if any."""
    flag = ""
    for word in flags:
        flag, _, value = word.partition("=") if word.startswith("-") else (flag, "", word)
        yield flag, value
