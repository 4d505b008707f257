"""opencode, through `opencode run`."""

import re
from pathlib import Path

from autopilot.agents.adapter import CliAdapter, ProviderError, classify_status, tool_activity
from autopilot.agents.json_extract import Json, amount, dig, text_at, total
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


class OpencodeAdapter(CliAdapter):
    # There is no final line: a step that ends with "stop" may be a compaction, with more to come.
    NOISE = r"^(?!\{)"

    _stderr = ""

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        if plugin := _foreign_plugin(worktree, self.checkout):
            raise Unstartable(
                f"opencode would run the plugin code in {plugin}, which differs from your "
                "checkout's. Read it and copy it there, or give this role another agent"
            )
        write_atomically(self.folder / _WORKTREE_FILE, str(worktree), durable=False)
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
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        state = (self.state_folder(*place) / "opencode" for place in _STATE.items())
        return self.command(argv, env, *state)

    def feed(self, line: str) -> Progress | None:
        if failed := _FAILED_REQUEST.match(line):
            if failed["mode"] != "subagent":
                self.session_id = self.session_id or failed["session"]
            self._request_failed(failed["error"])
        elif line.strip() and not line.startswith(("{", "timestamp=")):
            self._stderr = f"{self._stderr}\n{line}"[-4000:]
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
                return tool_activity(text_at(part, "tool"), dig(part, "state", "input"))
            case "step_finish":
                self._step(part)
                return ""
            case "error":
                self.finished, self.error = False, _classify(event.get("error"))
        return None

    def session(self) -> Session:
        file = self.folder / _WORKTREE_FILE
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
            self.error = ProviderError("refused" if refused else "limit", error)

    def _step(self, part: object) -> None:
        self.finished = text_at(part, "reason") == "stop"
        self.tokens += total(dig(part, "tokens"), "input", "output", "reasoning")
        self.tokens += total(dig(part, "tokens", "cache"), "read", "write")
        if cost := amount(dig(part, "cost")):  # it says 0 when it has no price for the model
            self.cost_usd = (self.cost_usd or 0) + cost


def _classify(error: object) -> ProviderError:
    data = dig(error, "data")
    message = text_at(data, "message") or text_at(error, "name")
    status = amount(dig(data, "statusCode"))
    if text_at(error, "name") == "ProviderAuthError" or (
        _NO_CREDIT.search(message) and not _LIMIT.search(message)
    ):
        return ProviderError("refused", message)
    unreachable = status is None and dig(data, "isRetryable") is True
    return ProviderError("limit" if unreachable else classify_status(status), message)
