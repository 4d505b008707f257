"""Starts the ACP client as a job's process, and reads its events."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from pathlib import Path

from autopilot.agents.acp.errors import classify
from autopilot.agents.acp.task import Task
from autopilot.agents.acp.usage import by_model
from autopilot.agents.adapter import TOO_LARGE, Account, Adapter, Billing, CliAdapter, ProviderError
from autopilot.agents.executable import program_name
from autopilot.agents.gemini.adapter import GeminiAdapter
from autopilot.agents.json_extract import Json, amount, closing_object, text_at, total
from autopilot.agents.opencode.adapter import OpencodeAdapter
from autopilot.core.cost import Cost
from autopilot.core.settings import AgentSettings
from autopilot.core.state import Session
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import AgentReport

# Isolated from the worktree and the job's variables, it imports from the folders that it is given.
_CLIENT = (
    *(sys.executable, "-I", "-S", "-X", "utf8", "-c"),
    "import sys; sys.path += sys.argv.pop(1).split(':'); "
    "from autopilot.agents.acp.client import main; main()",
)
_LONGEST_PULSE = 15
_STOP_FILE = "stop"  # in the job's folder. It holds the ending that the supervisor stops it for
_SILENT = "it was silent from the start of its turn, as agents are that wait out a usage limit"
_SHARED_FOLDERS = ("cache", "config", "local", "ssh")  # ~/.local is not `local-agent`'s
# These keep the variables, rules and checks of their own adapters.
_NATIVE: dict[str | None, type[Adapter]] = {"gemini": GeminiAdapter, "opencode": OpencodeAdapter}
_XDG = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
# `refusal` is about one prompt. It is not our "refused", which pauses the account.
_STOP_REASONS = {
    "refusal": "the model refused to go on",
    "max_tokens": "the model reached its limit of tokens",
    "max_turn_requests": "it reached its limit of requests in one turn",
    "cancelled": "it cancelled its own turn",
}


@dataclass
class AcpAdapter(CliAdapter):
    idle_timeout: float

    NOISE = r'^(?!\{"acp": )|^\{"acp": "(retrying|cost|tokens)"'
    FINAL = r'^\{"acp": "end"'

    _cwd = ""
    _chosen = ""  # the session's model
    _worked = False
    _progressed = False  # a thought will do for this, and a notice of a retry will not
    _cut = False  # the last message lost its start
    _exit: Json | None = None  # the event, if the agent ended before its turn did

    @classmethod
    async def account(
        cls, agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
    ) -> Account | None:
        native = _NATIVE.get(program_name(agent))
        cli = tuple(takewhile(lambda word: word != "acp", program))
        return await native.account(agent, cli, env) if native else None

    @classmethod
    def billing(cls, agent: AgentSettings, env: Mapping[str, str]) -> Billing:
        native = _NATIVE.get(program_name(agent))
        # In another program's `argv`, `-m` may mean anything.
        return native.billing(agent, env) if native else Billing(agent.model or "")

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        # The protocol ties a session to its folder, and opencode would go on editing the old one.
        same_place = getattr(self.call.resume, "worktree", None) == str(worktree)
        stop_file = self.folder / _STOP_FILE
        task = Task(
            prompt=self.call.prompt,
            cwd=str(worktree),
            model=self.agent.model,
            resume=self.resume_id if same_place else None,
            web_access=self.web_access,
            pulse=min(_LONGEST_PULSE, self.idle_timeout / 4),
            stop_file=str(stop_file),
        )
        argv = (*_CLIENT, _import_path(), *program)
        if native := _NATIVE.get(program_name(self.agent)):
            given = (self.checkout, self.folder, self.sandbox, self.web_access)
            own = native(self.call, self.agent, *given, inherited=self.inherited).launch(
                program, worktree
            )
            command = replace(self.command(argv, {}, *own.writable), env=own.env)
        else:
            self.note_billing()
            command = self.command(argv, {}, *self._state_folders())
        return replace(command, stdin=json.dumps(asdict(task)), stop_file=stop_file)

    def read(self, event: Json) -> str | None:
        text = text_at(event, "text")
        match event.get("acp"):
            case "session":
                self.session_id, self._cwd = text_at(event, "id"), text_at(event, "cwd")
                self._chosen = text_at(event, "model")
            case "working":
                self._progressed = True
            case "tool":
                self._worked = self._progressed = True
                return text
            case "message":
                self._worked = True
                if event.get("last"):
                    self.text, self._cut = text, bool(event.get("cut"))
                return text
            case "denied":
                self.denied += (text,)
            case "tokens":
                self._count(event)
                return ""
            case "cost" if so_far := amount(event.get("total_usd")):  # 0: it has no price
                earlier = (self.resumed and self.resumed.cost_usd) or 0
                self.cost_usd = so_far - earlier if so_far >= earlier else so_far
                return ""
            case "end":
                self._end(event)
        return None

    @property
    def cost(self) -> Cost:
        if self.cost_usd is not None:  # what the agent says covers all of its tokens
            self.meter.usd, self.meter.unpriced_models = None, []
        return super().cost

    def session(self) -> Session:
        return super().session().model_copy(update={"worktree": self._cwd})

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        if self.session_id and not self._progressed and self._went_idle():
            self.error = ProviderError("limit", _SILENT)
        if self._exit is None:
            return super().report(exit_code, stderr)
        report = super().report(self._exit["exit_code"], stderr)
        how = report.detail.removesuffix(": no result")
        report.detail = f"it ended {self._exit['when']} ({how}){self._exit['hint']}"
        return report

    def _count(self, event: Json) -> None:
        for model, tokens in by_model(event, self._chosen or self.model):
            self.tokens += tokens.total if tokens else total(event, "count")
            if tokens:
                self.meter.add(model, tokens, summed=bool(event.get("summed")))
            if not tokens or program_name(self.agent) == "opencode":  # its last request only
                self.meter.miss(model)

    def _went_idle(self) -> bool:
        stop_file = self.folder / _STOP_FILE
        return stop_file.is_file() and stop_file.read_bytes() == b"idle"

    def _end(self, event: Json) -> None:
        reason = text_at(event, "reason")
        if isinstance(error := event.get("error"), dict):
            self.error = classify(error)
        elif "exit_code" in event:
            self._exit = event
        elif method := text_at(event, "stopped_at"):
            self._crashed(f"it was stopped before it answered `{method}`")
        elif failure := text_at(event, "failure"):
            self._crashed(failure)
        elif reason != "end_turn":
            self._crashed(_STOP_REASONS.get(reason, f"it stopped with the reason `{reason}`"))
        elif not self._worked:  # which is all that some agents show of a failed request
            self._crashed("it ended its turn without a word or a tool call")
        elif self._cut and closing_object(self.text) is None:
            self._crashed(TOO_LARGE)
        else:
            self.finished = True

    def _crashed(self, cause: str) -> None:
        self.error = ProviderError("crashed", cause)

    def _state_folders(self) -> list[Path]:
        """The usual places for a program of its name: those that exist, or on a first run all."""
        if not (name := program_name(self.agent)) or name in _SHARED_FOLDERS:
            return []
        home = self.state_folder("HOME", "")
        usual = [home / f".{name}", home / f".{name}.json"]
        usual += [self.state_folder(*place) / name for place in _XDG.items()]
        return [path for path in usual if path.exists()] or usual


def _import_path() -> str:
    """Where this process finds autopilot and its dependencies, however they were installed."""
    folders = [str(Path(__file__).parents[3]), *filter(os.path.isabs, sys.path)]
    return ":".join(dict.fromkeys(folders))
