"""opencode, through `opencode run`."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from autopilot.agents.adapter import (
    Account,
    Billing,
    CliAdapter,
    ProviderError,
    classify_status,
    tool_activity,
)
from autopilot.agents.cli_files import differs_from_checkout
from autopilot.agents.json_extract import Json, amount, dig, text_at, total
from autopilot.agents.opencode.account import opencode_account, opencode_billing
from autopilot.agents.opencode.config import INLINE, job_config
from autopilot.agents.pricing import Tokens
from autopilot.agents.refusals import is_refusal, refusal
from autopilot.core.settings import AgentSettings
from autopilot.core.state import Session
from autopilot.jobs.agent_protocol import AgentCommand, Unstartable
from autopilot.jobs.job import AgentReport, Progress
from autopilot.storage.atomic_write import write_atomically

# At a usage limit it sleeps until the reset without an event. Only its log, on stderr, tells.
_LOG_TO_STDOUT = ("/bin/sh", "-c", 'exec "$@" 2>&1', "sh")
_FAILED_REQUEST = re.compile(
    r'timestamp=\S+ level=ERROR .*?message="stream error" .*?session\.id=(?P<session>\w+)'
    r' small=false .*?mode=(?P<mode>\w+) .*?error\.error="(?P<error>.*)"'
)
# Its event then says only "Unexpected server error". A provider with no login has no models.
_NO_MODEL = re.compile(r'timestamp=\S+ level=ERROR .*? error="ProviderModelNotFoundError: ([^"]*)')
_LIMIT = re.compile(r"(rate|usage)[ _-]limit|limit (has been )?reached|too many requests", re.I)
_NO_CREDIT = re.compile(r"credit balance|insufficient[ _](quota|balance|credit)|billing", re.I)
_DENIED = re.compile(r"The user (has specified a rule|rejected permission)")

_WORKTREE_FILE = "agent-worktree"
_STATE = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
}
_PLUGINS = (".opencode/plugin/*.[jt]s", ".opencode/plugins/*.[jt]s")
_CONFIGS = ("opencode.json*", ".opencode/opencode.json*")


def _foreign_plugin(worktree: Path, checkout: Path) -> Path | None:
    """No switch keeps opencode from loading a project's plugins, so they must be the user's own."""

    def files(patterns: tuple[str, ...]) -> list[Path]:
        return [file for pattern in patterns for file in worktree.glob(pattern) if file.is_file()]

    configs = [file for file in files(_CONFIGS) if re.search(rb'"plugins?"', file.read_bytes())]
    for file in (*files(_PLUGINS), *configs):
        if differs_from_checkout(file, worktree, checkout):
            return file.relative_to(worktree)
    return None


class OpencodeAdapter(CliAdapter):
    # There is no final line: a step that ends with "stop" may be a compaction, with more to come.
    NOISE = r"^(?!\{)"

    _stderr = ""
    _no_model = ""
    _overflowed = False  # it then compacts the conversation and goes on, yet exits with 1
    _summarising = False  # the next step to end is that compaction, and no answer

    @classmethod
    async def account(
        cls, agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
    ) -> Account | None:
        return await opencode_account(agent, program, env)

    @classmethod
    def billing(cls, agent: AgentSettings, env: Mapping[str, str]) -> Billing:
        return opencode_billing(agent, env)

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        if plugin := _foreign_plugin(worktree, self.checkout):
            raise Unstartable(
                f"opencode would run the plugin code in {plugin}, which differs from your "
                "checkout's. Read it and copy it there, or give this role another agent"
            )
        write_atomically(self.folder / _WORKTREE_FILE, str(worktree), durable=False)
        given = self.environment
        config = job_config(self.checkout, self.folder, given, web_access=self.web_access)
        self.note_billing()
        # A session belongs to its folder: resumed from another, it goes on editing the old one.
        same_place = getattr(self.call.resume, "worktree", None) == str(worktree)
        argv = (
            *_LOG_TO_STDOUT,
            *program,
            *("run", "--format", "json", "--auto", "--print-logs"),
            *("--dir", str(worktree)),  # it trusts an inherited $PWD over its working directory
            *self.option("ERROR", "--log-level"),
            *self.option(f"autopilot {self.call.role} {self.call.task}".strip(), "--title"),
            *self.option(self.agent.model, "--model", "-m"),
            *self.option(self.resume_id if same_place else None, "--session"),
            *self.flags,
        )
        env = {
            # Otherwise it starts the worktree's MCP servers and rewrites its opencode.json.
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",  # the config names the checkout's instead
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        state = (self.state_folder(*place) / "opencode" for place in _STATE.items())
        command = self.command(argv, env, *state)
        return replace(command, env={**command.env, INLINE: json.dumps(config, default=str)})

    def feed(self, line: str) -> Progress | None:
        if failed := _FAILED_REQUEST.match(line):
            if failed["mode"] != "subagent":
                self.session_id = self.session_id or failed["session"]
            self._request_failed(failed["error"])
        elif missing := _NO_MODEL.match(line):
            self._no_model = missing[1]
        elif line.strip() and not line.startswith(("{", "timestamp=")):
            self._stderr = f"{self._stderr}\n{line}".replace("\n↳", ":")[
                -4000:
            ]  # an error's causes
        return super().feed(line)

    def read(self, event: Json) -> str | None:
        self.session_id = text_at(event, "sessionID") or self.session_id
        part = event.get("part")
        match event.get("type"):
            case "step_start":
                self.text, self.finished, self.error = "", False, None
            case "text":
                self.text = f"{self.text}\n{text_at(part, 'text')}".strip()
                return self.text
            case "tool_use":
                return self._tool_call(part)
            case "step_finish":
                self._step(part)
                return ""
            case "error":
                self.finished, self.error = False, _classify(event.get("error"))
                if text_at(event, "error", "name") == "ContextOverflowError":
                    self._overflowed = self._summarising = True
        return None

    def session(self) -> Session:
        file = self.folder / _WORKTREE_FILE
        worktree = file.read_text("utf-8") if file.exists() else None
        return super().session().model_copy(update={"worktree": worktree})

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        if self._no_model and self.error:
            fix = "Run `opencode auth login`, or take a name from `opencode models`"
            self.error = ProviderError("refused", f"{fix}. {self._no_model}")
        recovered = self._overflowed and self.finished and exit_code == 1
        return super().report(0 if recovered else exit_code, stderr or self._stderr)

    def _tool_call(self, part: object) -> str:
        tool, arguments = text_at(part, "tool"), dig(part, "state", "input")
        if tool == "invalid" and "unavailable tool" in text_at(arguments, "error"):
            self.denied += (text_at(arguments, "tool"),)  # a tool that is denied is not offered
        elif _DENIED.match(text_at(part, "state", "error")):
            self.denied += (tool_activity(tool, arguments),)
        return tool_activity(tool, arguments)

    def _request_failed(self, error: str) -> None:
        """It will now retry, which a new step then shows, or give up with an error event."""
        refused = _is_refused(error)
        self.finished, self.hopeless = False, refused or bool(_LIMIT.search(error))
        if self.hopeless or error.startswith("AI_APICallError"):
            self.error = refusal(error) if refused else ProviderError("limit", error)

    def _step(self, part: object) -> None:
        reason = text_at(part, "reason")
        self.finished, self._summarising = reason == "stop" and not self._summarising, False
        if reason == "length":
            self.error = ProviderError("crashed", "its reply was cut at the model's output limit")
        tokens = _tokens_of(dig(part, "tokens"))
        self.tokens += tokens.total
        if cost := amount(dig(part, "cost")):
            self.cost_usd = (self.cost_usd or 0) + cost
        else:  # it says 0 when it has no price for the model
            self.meter.add(self.model, tokens)


def _tokens_of(counts: object) -> Tokens:
    """opencode counts the cache apart from the input, and reasoning apart from the output."""
    read, written = (total(dig(counts, "cache"), name) for name in ("read", "write"))
    output = total(counts, "output", "reasoning")
    return Tokens(total(counts, "input") + read + written, output, read, written)


def _is_refused(message: str) -> bool:
    """A rate limit's message may point to billing too."""
    return is_refusal(message) or bool(_NO_CREDIT.search(message) and not _LIMIT.search(message))


def _classify(error: object) -> ProviderError:
    data = dig(error, "data")
    message = text_at(data, "message") or text_at(error, "name")
    status = amount(dig(data, "statusCode"))
    if text_at(error, "name") == "ProviderAuthError" or _is_refused(message):
        return refusal(message)
    unreachable = status is None and dig(data, "isRetryable") is True
    return ProviderError("limit" if unreachable else classify_status(status), message)
