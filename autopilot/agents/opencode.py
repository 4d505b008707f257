"""opencode, through `opencode run`."""

import re
from pathlib import Path

from autopilot.agents.adapter import Invocation
from autopilot.agents.events import (
    EventReader,
    ProviderError,
    dig,
    sort_status,
    tool_activity,
    total,
    words,
)
from autopilot.agents.json_extract import Json, amount
from autopilot.core.state import Session
from autopilot.jobs.agent_protocol import AgentCommand, Unstartable
from autopilot.jobs.job import AgentReport, Progress
from autopilot.storage.atomic_write import write_atomically

# There is no final line: a step that ends with "stop" may be a compaction, with more to come.
NOISE = r"^(?!\{)"

# At a usage limit it sleeps until the reset without an event. Only its log, on stderr, tells.
_LOG_TO_STDOUT = ("/bin/sh", "-c", 'exec "$@" 2>&1', "sh")
_FAILED_REQUEST = re.compile(
    r'timestamp=\S+ level=ERROR .*?message="stream error" .*?session\.id=(?P<session>\w+)'
    r' small=false .*?mode=(?P<mode>\w+) .*?error\.error="(?P<error>.*)"'
)
_LIMIT = re.compile(r"(rate|usage)[ _]limit|limit (has been )?reached|too many requests", re.I)
_NO_CREDIT = re.compile(r"credit balance|insufficient[ _](quota|balance|credit)|billing", re.I)

_WORKTREE_FILE = "agent-worktree"
_STATE = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
}
_PLUGINS = (".opencode/plugin/*.[jt]s", ".opencode/plugins/*.[jt]s")
_CONFIGS = ("opencode.json*", ".opencode/opencode.json*")


def launch(work: Invocation, program: tuple[str, ...], worktree: Path) -> AgentCommand:
    if plugin := _foreign_plugin(worktree, work.checkout):
        raise Unstartable(
            f"opencode would run the plugin code in {plugin}, which differs from your checkout's. "
            "Read it and copy it there, or give this role another agent"
        )
    write_atomically(work.folder / _WORKTREE_FILE, str(worktree), durable=False)
    # A session belongs to its folder: resumed from another, it goes on editing the old one.
    same_place = getattr(work.call.resume, "worktree", None) == str(worktree)
    argv = (
        *_LOG_TO_STDOUT,
        *program,
        *("run", "--format", "json", "--auto", "--print-logs"),
        *("--dir", str(worktree)),  # it would trust an inherited $PWD over its working directory
        *work.option("ERROR", "--log-level"),
        *work.option(f"autopilot {work.call.role} {work.call.task}".strip(), "--title"),
        *work.option(work.agent.model, "--model", "-m"),
        *work.option(work.session_id if same_place else None, "--session"),
        *work.flags,
    )
    env = {
        # Otherwise it starts the worktree's MCP servers and rewrites its opencode.json.
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        **work.agent.env,
    }
    state = tuple(work.place(variable, usual) / "opencode" for variable, usual in _STATE.items())
    return AgentCommand(argv, work.call.prompt, env, noise=NOISE, writable=state)


def _foreign_plugin(worktree: Path, checkout: Path) -> Path | None:
    """No switch keeps opencode from loading a project's plugins, so they must be the user's own."""

    def files(patterns: tuple[str, ...]) -> list[Path]:
        return [file for pattern in patterns for file in worktree.glob(pattern) if file.is_file()]

    configs = [file for file in files(_CONFIGS) if re.search(rb'"plugins?"', file.read_bytes())]
    for file in (*files(_PLUGINS), *configs):
        own = checkout / file.relative_to(worktree)
        if not own.is_file() or own.read_bytes() != file.read_bytes():
            return file.relative_to(worktree)
    return None


class Reader(EventReader):
    def __init__(self, work: Invocation) -> None:
        super().__init__(work)
        self._stderr = ""

    def feed(self, line: str) -> Progress | None:
        if failed := _FAILED_REQUEST.match(line):
            if failed["mode"] != "subagent":
                self.session_id = self.session_id or failed["session"]
            self._request_failed(failed["error"])
        elif line.strip() and not line.startswith(("{", "timestamp=")):
            self._stderr = f"{self._stderr}\n{line}"[-4000:]
        return super().feed(line)

    def read(self, event: Json) -> str | None:
        self.session_id = words(event, "sessionID") or self.session_id
        part = event.get("part")
        match event.get("type"):
            case "step_start":
                self.text, self.finished, self.trouble = "", False, None
            case "text":
                self.text = f"{self.text}\n{words(part, 'text')}".strip()
                return self.text
            case "tool_use":
                return tool_activity(words(part, "tool"), dig(part, "state", "input"))
            case "step_finish":
                self._step(part)
                return ""
            case "error":
                self.finished, self.trouble = False, _sort(event.get("error"))
        return None

    def session(self) -> Session:
        file = self.work.folder / _WORKTREE_FILE
        worktree = file.read_text("utf-8") if file.exists() else None
        return super().session().model_copy(update={"worktree": worktree})

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        return super().report(exit_code, stderr or self._stderr)

    def _request_failed(self, error: str) -> None:
        """It will now retry, which a new step then shows, or give up with an error event."""
        limited = bool(_LIMIT.search(error))
        refused = not limited and bool(_NO_CREDIT.search(error))
        self.finished, self.hopeless = False, limited or refused
        if self.hopeless or error.startswith("AI_APICallError"):
            self.trouble = ProviderError("refused" if refused else "limit", error)

    def _step(self, part: object) -> None:
        self.finished = words(part, "reason") == "stop"
        self.tokens += total(dig(part, "tokens"), "input", "output", "reasoning")
        self.tokens += total(dig(part, "tokens", "cache"), "read", "write")
        if cost := amount(dig(part, "cost")):  # it says 0 when it has no price for the model
            self.cost_usd = (self.cost_usd or 0) + cost


def _sort(error: object) -> ProviderError:
    data = dig(error, "data")
    message = words(data, "message") or words(error, "name")
    status = amount(dig(data, "statusCode"))
    if words(error, "name") == "ProviderAuthError" or (
        _NO_CREDIT.search(message) and not _LIMIT.search(message)
    ):
        return ProviderError("refused", message)
    unreachable = status is None and dig(data, "isRetryable") is True
    return ProviderError("limit" if unreachable else sort_status(status), message)
