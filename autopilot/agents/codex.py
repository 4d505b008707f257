"""Codex, through `codex exec`."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autopilot.agents.adapter import CliAdapter, ErrorClass, ProviderError, classify_status
from autopilot.agents.json_extract import Json, amount, dig, json_object, text_at, total
from autopilot.agents.strict_schema import strict_schema
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import AgentReport
from autopilot.storage.atomic_write import write_atomically

# Its error events hold a message and nothing else.
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})")
_REFUSED = re.compile(
    r"^Quota exceeded|^Missing environment variable|(sign|log) in again|upgrade to Plus:"
    r"|out of credits"
)
_LIMIT = re.compile(
    r"hit your usage limit|[Rr]ate limit|high demand|at capacity|overloaded"
    r"|waiting for network|stream disconnected|Connection failed|timed out"
)
_NETWORK_WAITS = 3  # it would wait for ever


class CodexAdapter(CliAdapter):
    NOISE = r'^(?!\{)|^\{"type":"error"|^\{"type":"item\.\w+","item":\{"id":"\w+","type":"error"'
    FINAL = r'^\{"type":"turn\.(completed|failed)"'

    _errors = 0  # in a row

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        schema = strict_schema(self.call.request.get("schema") or {})
        schema_file = self.folder / "agent-schema.json"
        if schema:
            write_atomically(schema_file, json.dumps(schema), durable=False)
        folder = json.dumps(str(worktree.resolve()), ensure_ascii=False)
        # Its own sandbox cannot always start inside ours, which confines the same writes.
        confined = self.sandbox and worktree != self.checkout
        mode = "danger-full-access" if confined else "workspace-write"
        argv = (
            *program,
            *("exec", "--json"),
            # Every role may write and use the network: tests keep caches and listen on ports.
            *self.option(mode, "--sandbox", "-s", "--dangerously-bypass-approvals-and-sandbox"),
            *("-c", "sandbox_workspace_write.network_access=true"),
            *("-c", "approval_policy=never"),
            *("-c", "allow_login_shell=false"),  # one would reset PATH, losing the project's tools
            *("-c", "check_for_update_on_startup=false"),
            # Otherwise it marks the repository as trusted, in the user's own config.toml, and
            # starts the MCP servers of whatever is in the worktree.
            *("-c", f'projects={{{folder}={{trust_level="untrusted"}}}}'),
            *self.option(str(schema_file) if schema else None, "--output-schema"),
            *self.option(self.agent.model, "--model", "-m"),
            *self.flags,
            *(("resume", self.resume_id) if self.resume_id else ()),
            "-",
        )
        return self.command(argv, {}, self._home)

    @property
    def _home(self) -> Path:
        return self.state_folder("CODEX_HOME", ".codex")

    def read(self, event: Json) -> str | None:
        match event.get("type"):
            case "thread.started":
                self.session_id = text_at(event, "thread_id")
            case "item.started" | "item.completed" if text_at(event, "item", "type") != "error":
                self.error, self._errors = None, 0
                return self._item(event.get("item"))
            case "error":  # so far only a retry or a warning
                return self._retry(text_at(event, "message"))
            case "turn.failed":
                message = text_at(event, "error", "message")
                self.error = ProviderError(_classify(message), message)
            case "turn.completed":
                self.finished = True
                if not self.resumed:  # else it counts the earlier jobs too
                    self.tokens = total(event.get("usage"), "input_tokens", "output_tokens")
        return None

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        counts = self._counts_of_this_turn()
        self.tokens = self.tokens or _tokens(counts)
        if self.error and self.error.outcome == "limit" and counts:
            self.error = replace(self.error, retry_at=_reset(counts[-1].get("rate_limits")))
        return super().report(exit_code, stderr)

    def _item(self, item: object) -> str:
        if text_at(item, "type") == "agent_message":
            self.text = text_at(item, "text")
        return text_at(item, "command") or text_at(item, "text") or text_at(item, "type")

    def _retry(self, message: str) -> str:
        self._errors += 1
        self.error = ProviderError(_classify(message), message)
        offline = "waiting for network" in message and self._errors >= _NETWORK_WAITS
        refused = self.error.outcome == "refused" and self._errors >= 2
        self.hopeless = offline or refused
        return message

    def _counts_of_this_turn(self) -> list[Json]:
        """Only its session file has the exact reset time, and the usage of a failed turn."""
        counts: list[Json] = []
        for event in self._session_file():
            if event.get("type") == "task_started":
                counts.clear()
            elif event.get("type") == "token_count":
                counts.append(event)
        return counts

    def _session_file(self) -> Iterator[Json]:
        name = f"rollout-*-{glob.escape(self.session_id)}.jsonl"
        for path in self._home.glob(f"sessions/*/*/*/{name}"):
            with suppress(OSError), path.open("rb") as lines:
                events = (json_object(line) for line in lines if b'"event_msg"' in line[:200])
                yield from (dig(event, "payload") or {} for event in events)


def _classify(message: str) -> ErrorClass:
    if status := _STATUS.search(message):
        return classify_status(int(status[1]))
    if _REFUSED.search(message):
        return "refused"
    return "limit" if _LIMIT.search(message) else "crashed"


def _tokens(counts: list[Json]) -> int:
    """A count is repeated when only the limits change, so each running total is taken once."""
    requests = {
        total(dig(count, "info", "total_token_usage"), "total_tokens"): count for count in counts
    }
    return sum(total(dig(c, "info", "last_token_usage"), "total_tokens") for c in requests.values())


def _reset(limits: object) -> float | None:
    """When the last of the full windows (five hours, a week) opens again."""
    windows = (dig(limits, "primary"), dig(limits, "secondary"))
    resets = (amount(dig(w, "resets_at")) for w in windows if total(w, "used_percent") >= 100)
    return max(filter(None, resets), default=None)
