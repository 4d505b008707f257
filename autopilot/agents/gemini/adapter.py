"""Gemini CLI."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autopilot.agents.adapter import (
    Account,
    Billing,
    CliAdapter,
    ProviderError,
    classify_status,
    tool_activity,
)
from autopilot.agents.gemini.account import (
    FREE_LOGIN,
    gemini_account,
    gemini_billing,
    saved_variables,
)
from autopilot.agents.gemini.home import RepositoryRules
from autopilot.agents.gemini.usage import ChatUsage, tokens_of
from autopilot.agents.json_extract import Json, dig, text_at, total
from autopilot.agents.pricing import Tokens
from autopilot.agents.refusals import is_refusal, refusal
from autopilot.core.settings import AgentSettings
from autopilot.jobs.agent_protocol import PRIVATE, AgentCommand
from autopilot.jobs.job import AgentReport

_EXIT_NO_LOGIN = 41
# It exits with the provider's HTTP status, of which an exit status keeps one byte.
_STATUS = {status % 256: status for status in (401, 402, 403, 408, 429, 500, 502, 503, 504, 529)}
_BANNER = re.compile(r"^(YOLO mode|Warning:).*", re.MULTILINE)
_LIMIT = re.compile(r"exhausted your|exceeded your current quota|RESOURCE_EXHAUSTED|fetch failed")
_RESET = re.compile(r"(?:reset|retry) (?:after|in) (?:(\d+)h)?(?:(\d+)m)?(\d+)(?:\.\d+)?s")
_FREE_LOGIN = re.compile(r"IneligibleTierError|no longer supported for\s+Gemini Code Assist")
_SKIPPED_RULE = re.compile(r"Policy file error in repository-\d+-(.*)\n(.*)")
_DENIED_TYPES = ("policy_violation", "tool_not_registered", "path_not_in_workspace")
_DENIED_WORDS = re.compile(r"requires user confirmation|Path not in workspace|ignore patterns")

# Its file tools ask a person about these, in any mode, and unattended that is a no.
_READING = (
    "Your file tools reach only this folder, without node_modules. Read other files with the shell."
)
_EDITING = (
    "They also cannot edit build files, such as package.json, pyproject.toml or a Makefile. "
    "Where the spec lists one, its edit is approved: make it with the shell."
)
_RULES_HOLD = "Do not use the shell to get past the repository's own policies or ignore files."


class GeminiAdapter(CliAdapter):
    NOISE = r'^(?!\{"type":)|^\{"type":"error"'  # it reports each retry on stderr
    FINAL = r'^\{"type":"result"'

    _message = ""  # of the error in its result
    _stopped_by = ""  # such as a loop, after which its result still says "success"
    _stats: object = None  # of its result

    @classmethod
    async def account(
        cls, agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
    ) -> Account | None:
        return gemini_account(env)

    @classmethod
    def billing(cls, agent: AgentSettings, env: Mapping[str, str]) -> Billing:
        return gemini_billing(agent, env)

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        self.note_billing()
        argv = (
            *program,
            *("--output-format", "stream-json"),
            "--skip-trust",
            # For every role: its read-only modes cannot run tests, and the model can leave them.
            *self.option("yolo", "--approval-mode", "--yolo", "-y"),
            *self.option(self.agent.model, "--model", "-m"),
            *self.option(self.resume_id, "--resume"),
            *self.flags,
        )
        user_home = self.state_folder("GEMINI_CLI_HOME", "")
        # It would read them only after choosing its login, and not if the worktree has a .env.
        env = {k: v for k, v in saved_variables(user_home).items() if k not in self.inherited}
        # Settings load before --skip-trust takes effect. So this keeps the worktree's hooks and
        # MCP servers off, even where the user trusts a folder above it.
        env |= {"GEMINI_CLI_TRUST_WORKSPACE": "false", "NO_BROWSER": "true"}
        rules = RepositoryRules(self.checkout, worktree, web_access=self.web_access)
        home = rules.home(user_home, self.folder / PRIVATE)
        command = self.command(argv, env, user_home / ".gemini")
        advice = [_READING, *([_EDITING] if self.call.declared else []), _RULES_HOLD]
        return replace(
            command,
            stdin=f"{command.stdin}\n\n{' '.join(advice)}\n",
            env={**command.env, "GEMINI_CLI_HOME": str(home)},
        )

    def read(self, event: Json) -> str | None:
        match event.get("type"):
            case "init":
                self.session_id = text_at(event, "session_id")
            case "message" if event.get("role") == "assistant":
                self.text += text_at(event, "content")
                return self.text[-200:]
            case "tool_use":
                self.text = ""  # what it said on the way is not its last message
                call = tool_activity(text_at(event, "tool_name"), event.get("parameters"))
                self._calls[text_at(event, "tool_id")] = call
                self._count_requests()
                return call
            case "tool_result":
                call = self._calls.pop(text_at(event, "tool_id"), "a tool")
                if _was_denied(event.get("error")):
                    self.denied += (call,)
                self._count_requests()
                return ""
            case "error":
                message = text_at(event, "message")
                if event.get("severity") == "error" or message.startswith("Loop detected"):
                    self._stopped_by = message
            case "result":
                self._result(event)
        return None

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        if skipped := _SKIPPED_RULE.search(stderr):
            detail = f"it skipped a rule in {skipped[1]} {skipped[2].strip()}. Correct that policy"
            self.finished, self.error = False, ProviderError("crashed", detail)
        elif not self.session_id and _FREE_LOGIN.search(stderr):
            self.error = ProviderError("refused", FREE_LOGIN)
        elif exit_code == _EXIT_NO_LOGIN:
            self.error = ProviderError("refused", self._message or _BANNER.sub("", stderr))
        elif self._message:
            self.error = _classify(self._message, exit_code)
        elif self._stopped_by:
            self.error = ProviderError("crashed", self._stopped_by)
        self._count_requests()
        self._count_the_rest()
        self.tokens = total(self._stats, "total_tokens") or self.meter.tokens
        if self.error and self.error.outcome != "crashed" and self._stats and not self.tokens:
            self.cost_usd = 0  # its first request was turned down
        return super().report(exit_code, stderr)

    @cached_property
    def _usage(self) -> ChatUsage:
        home = self.state_folder("GEMINI_CLI_HOME", "")
        return ChatUsage(home, self.session_id, self.began, self.meter)

    def _count_requests(self) -> None:
        if self.session_id and self.began:
            self._usage.catch_up()

    def _count_the_rest(self) -> None:
        """No chat has its requests for routing and summaries. The result is of this job alone."""
        models = dig(self._stats, "models")
        models = models if isinstance(models, dict) and models else {self.model: self._stats}
        # The two may name a model differently, and no token may count twice.
        counted = dict(self.meter.by_model)
        elsewhere = sum((counted[name] for name in counted.keys() - models.keys()), Tokens())
        for model, stats in sorted(models.items(), key=lambda m: -total(m[1], "total_tokens")):
            counts = (total(stats, name) for name in ("input_tokens", "cached", "total_tokens"))
            rest = tokens_of(*counts) - counted.get(model, Tokens())
            self.meter.add(model, rest - elsewhere, summed=True)
            elsewhere -= rest

    @cached_property
    def _calls(self) -> dict[str, str]:
        """Those that have no result yet, by id."""
        return {}

    def _result(self, event: Json) -> None:
        succeeded = event.get("status") == "success"
        if succeeded and not (self.text.strip() or self._stopped_by):
            # It sends no request that would not fit, and no event says so.
            self._stopped_by = "it ended with no last message, as it does when its context is full"
        self.finished = succeeded and not self._stopped_by
        self._stats = event.get("stats")
        self._message = text_at(event, "error", "message")


def _was_denied(error: object) -> bool:
    words = _DENIED_WORDS.search(text_at(error, "message"))
    return text_at(error, "type") in _DENIED_TYPES or bool(words)


def _classify(message: str, exit_code: int | None) -> ProviderError:
    if is_refusal(message):
        return refusal(message)
    outcome = "limit" if _LIMIT.search(message) else classify_status(_STATUS.get(exit_code or 0))
    if outcome == "limit" and (reset := _RESET.search(message)):
        hours, minutes, seconds = map(int, reset.groups("0"))
        return ProviderError(outcome, message, time.time() + hours * 3600 + minutes * 60 + seconds)
    return ProviderError(outcome, message)
