"""The base classes of adapters. An adapter starts one kind of agent and reads its output."""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from autopilot.agents.executable import split_argv
from autopilot.agents.json_extract import Json, closing_object, json_object, text_at
from autopilot.agents.pricing import Meter
from autopilot.core.cost import Cost
from autopilot.core.settings import AgentSettings, Price
from autopilot.core.state import Session
from autopilot.core.text import one_line, tail
from autopilot.jobs.agent_protocol import AgentCommand, Transcript
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS, AgentCall, AgentReport, Progress
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import modified

ErrorClass = Literal["limit", "refused", "crashed"]

_MAX_DENIED = 20
_SUBJECTS = ("command", "file_path", "filePath", "pattern", "description", "url", "query", "skill")
_MODEL_FLAG = re.compile(r"(?:^| )(?:--model|-m)[ =](\S+)")
_MODEL_FILE, _SUBSCRIPTION_FILE = "agent-model", "on-subscription"  # in the job's folder
TOO_LARGE = f"its answer is over the limit of {MAX_ANSWER_BYTES:,} bytes"


@dataclass(frozen=True)
class ProviderError:
    """From a CLI's own error event; never from what the model or a tool said."""

    outcome: ErrorClass
    detail: str
    retry_at: float | None = None


@dataclass(frozen=True)
class Account:
    """Who pays for an agent's work, for `doctor`. It never holds a key."""

    text: str  # like "your Claude subscription (max)"; if something is wrong, with the fix
    level: Literal["ok", "warning", "error"] = "ok"


@dataclass(frozen=True)
class Billing:
    """What is known before a job starts about how it will be paid for."""

    model: str = ""  # empty: the CLI picks one
    subscription: bool = False


@dataclass
class Adapter(Transcript):
    """One call to one agent. The process that reads its output may be a later one."""

    call: AgentCall
    agent: AgentSettings
    checkout: Path
    folder: Path  # the job's own, outside the worktree
    sandbox: bool  # `sandbox: true`
    web_access: bool
    inherited: Mapping[str, str] = field(
        default_factory=lambda: os.environ, kw_only=True, repr=False
    )
    prices: Mapping[str, Price] = field(default_factory=dict, kw_only=True)

    hopeless = False

    @abstractmethod
    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand: ...

    @classmethod
    async def account(
        cls, agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
    ) -> Account | None:
        """`env` is all that a job would get. It calls no model. None if there is no telling."""
        return None

    @classmethod
    def billing(cls, agent: AgentSettings, env: Mapping[str, str]) -> Billing:
        """From its settings and files alone. Raises Unstartable."""
        return Billing(named_model(agent))


class CliAdapter(Adapter):
    """For a CLI that prints one JSON event a line. `read` sets these fields for the report."""

    NOISE: ClassVar[str]  # these two are AgentCommand's patterns
    FINAL: ClassVar[str | None] = None

    session_id = ""
    text = ""  # the last message
    answer: Json | None = None  # where the CLI hands it over apart from the text
    finished = False  # the CLI said that the turn is complete
    error: ProviderError | None = None  # the last one that no progress has followed
    cost_usd: float | None = None  # of this job, as the CLI reports it
    covered_usd = 0.0
    tokens = 0
    denied: tuple[str, ...] = ()  # the tool calls that it refused

    @abstractmethod
    def read(self, event: Json) -> str | None:
        """Returns what the agent is doing, if the event shows that."""

    @property
    def flags(self) -> tuple[str, ...]:
        """The user's extra flags."""
        return split_argv(self.agent)[1]

    @property
    def environment(self) -> dict[str, str]:
        """What the CLI would have if the adapter added nothing."""
        return {**self.inherited, **self.agent.env}

    def option(self, value: str | None, *spellings: str) -> tuple[str, ...]:
        """A flag and its value, unless there is none or the user gives that flag themselves."""
        given = any(flag.partition("=")[0] in spellings for flag in self.flags)
        return () if value is None or given else (spellings[0], value)

    def state_folder(self, variable: str, default: str) -> Path:
        """The folder that a variable gives the agent, or else that one under its home."""
        home = Path(self.environment.get("HOME") or Path.home())
        return Path(self.environment.get(variable) or home / default)

    def command(self, argv: tuple[str, ...], env: dict[str, str], *state: Path) -> AgentCommand:
        """The user's `env` overrides this one. `state` stays writable in the sandbox."""
        env = env | self.agent.env
        return AgentCommand(argv, self.call.prompt, env, self.NOISE, self.FINAL, writable=state)

    def note_billing(self) -> None:
        """At launch. A later process that reads the output may have another environment."""
        billing = self.billing(self.agent, self.environment)
        write_atomically(self.folder / _MODEL_FILE, billing.model, durable=False)
        if billing.subscription:
            (self.folder / _SUBSCRIPTION_FILE).touch()

    @cached_property
    def model(self) -> str:
        """As far as it was known at launch."""
        file = self.folder / _MODEL_FILE
        return file.read_text("utf-8", "replace") if file.is_file() else named_model(self.agent)

    @cached_property
    def began(self) -> float:
        """When it was launched. 0 if an earlier release did that."""
        return modified(self.folder / _MODEL_FILE)

    @cached_property
    def meter(self) -> Meter:
        """For the tokens that the CLI does not price itself."""
        return Meter(self.prices, self.agent.model)

    @property
    def cost(self) -> Cost:
        """So far."""
        known = [usd for usd in (self.cost_usd, self.meter.usd) if usd is not None]
        if (self.folder / _SUBSCRIPTION_FILE).exists():
            return Cost(0, covered_usd=sum(known))
        usd, unpriced = sum(known) if known else None, bool(self.meter.unpriced_models)
        return Cost(usd, int(unpriced), self.covered_usd, estimated=bool(self.meter.usd))

    @property
    def resume_id(self) -> str | None:
        return self.call.resume.id if self.call.resume else None

    @property
    def resumed(self) -> Session | None:
        """The earlier conversation, if this job did continue it."""
        return self.call.resume if self.session_id == self.resume_id else None

    def feed(self, line: str) -> Progress | None:
        event = json_object(line)
        activity = None if event is None else self.read(event)
        if activity is None:
            return None
        cost = self.cost
        return Progress(one_line(activity[:1000]), cost.usd, estimated=cost.estimated)

    def session(self) -> Session:
        earlier = self.resumed.cost_usd if self.resumed else None
        costs = [cost for cost in (earlier, self.cost_usd) if cost is not None]
        cost = sum(costs) if costs else None
        return Session(agent=self.call.agent, id=self.session_id, cost_usd=cost)

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        # A CLI that gives up before naming a session does not know the one we asked for. One that
        # we stopped that early may well know it.
        unnamed = self.call.resume if exit_code is None else None
        if self.call.resume and exit_code and not (self.session_id or self.tokens):
            self.cost_usd = self.cost_usd or 0  # so it made no request
        cost = self.cost
        report = AgentReport(
            outcome="crashed",
            text=tail(self.text, MAX_OUTPUT_CHARS),
            session=self.session() if self.session_id else unnamed,
            cost_usd=cost.usd,
            covered_usd=cost.covered_usd,
            estimated=cost.estimated,
            unpriced_models=self.meter.unpriced_models if cost.unpriced_jobs else [],
            tokens=self.tokens,
            denied=[one_line(call) for call in dict.fromkeys(self.denied)][:_MAX_DENIED],
        )
        if self.finished and not exit_code:
            answer = closing_object(self.text) if self.answer is None else self.answer
            if answer and too_large(answer):
                report.detail = TOO_LARGE
            else:
                report.outcome, report.answer = "answered", answer
        elif self.error:
            report.outcome, report.retry_at = self.error.outcome, self.error.retry_at
            report.detail = one_line(self.error.detail, 300)
        else:
            report.detail = exit_detail(exit_code, _error_line(stderr) or "no result")
        return report


def named_model(agent: AgentSettings) -> str:
    """By a flag in its `argv`, or else by `model`."""
    flag = _MODEL_FLAG.search(" ".join(split_argv(agent)[1]))
    return flag[1] if flag else agent.model or ""


def classify_status(status: float | None) -> ErrorClass:
    """What an HTTP status from the provider means. An outage ends by itself, as a limit does."""
    if status in (401, 402, 403):
        return "refused"
    return "limit" if status and (status in (408, 429) or status >= 500) else "crashed"


def tool_activity(tool: str, arguments: Any) -> str:
    return f"{tool} {next(filter(None, (text_at(arguments, key) for key in _SUBJECTS)), '')}"


def too_large(answer: Json) -> bool:
    compact = json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
    return len(compact.encode(errors="replace")) > MAX_ANSWER_BYTES


def exit_detail(exit_code: int | None, message: str) -> str:
    ending = "it was stopped" if exit_code is None else f"exit status {exit_code}"
    return f"{ending}: {message}" if message else ending


def _error_line(stderr: str) -> str:
    """Usage text or a stack trace often follows the line that matters."""
    lines = stderr.strip().splitlines() or [""]
    return one_line(next((line for line in lines if "error" in line.lower()), lines[-1]))
