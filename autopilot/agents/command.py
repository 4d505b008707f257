"""Any program as an agent: the prompt on stdin, the answer in a file or on stdout."""

import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autopilot.agents.adapter import TOO_LARGE, Adapter, exit_detail, too_large
from autopilot.agents.json_extract import Json, amount, closing_object, json_object
from autopilot.core.text import one_line, tail
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS, AgentReport, Progress
from autopilot.storage.atomic_write import write_atomically

EXIT_LIMIT = 75  # EX_TEMPFAIL
EXIT_REFUSED = 77  # EX_NOPERM
REQUEST_FILE = "agent-request.json"
ANSWER_FILE = "agent-answer.json"


@dataclass
class CommandAdapter(Adapter):
    _lines: deque[str] = field(default_factory=deque)  # the end of stdout, enough for any answer
    _size = 0  # of `_lines`
    _cut = False
    _cost: float | None = None
    _activity = ""

    def launch(self, program: tuple[str, ...], worktree: Path) -> AgentCommand:
        write_atomically(self.folder / REQUEST_FILE, json.dumps(self.call.request), durable=False)
        return AgentCommand(
            argv=program,
            stdin=self.call.prompt,
            env={
                **self.agent.env,
                "AUTOPILOT_ROLE": self.call.role,
                "AUTOPILOT_TASK": self.call.task,
                "AUTOPILOT_REQUEST": str(self.folder / REQUEST_FILE),
                "AUTOPILOT_RESULT": str(self.folder / ANSWER_FILE),
            },
        )

    def feed(self, line: str) -> Progress | None:
        line = line.rstrip("\r\n")
        event = json_object(line) if line.startswith("{") else None
        if event and (cost := amount(event.get("cost_usd"))) is not None:
            self._cost = cost
        if event is None or event.keys() != {"cost_usd"}:  # a bare cost is not the answer
            self._remember(line)
        if event is None:
            self._activity = one_line(line[:1000]) or self._activity
        return Progress(self._activity, self._cost)

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        stdout = "\n".join(self._lines).strip()
        report = AgentReport(
            outcome="crashed", text=tail(stdout, MAX_OUTPUT_CHARS), cost_usd=self._cost
        )
        answer, oversized = self._answer(stdout)
        if oversized and exit_code == 0:
            report.detail = TOO_LARGE
            return report
        if answer and (cost := amount(answer.pop("cost_usd", None))) is not None:
            report.cost_usd = cost
        message = one_line(stderr.strip().rpartition("\n")[2])
        if exit_code == 0:
            report.outcome, report.answer = "answered", answer
        elif exit_code == EXIT_LIMIT:
            report.outcome, report.detail = "limit", message or "usage limit reached"
            report.retry_at = amount((answer or {}).get("retry_at"))
        elif exit_code == EXIT_REFUSED:
            report.outcome, report.detail = "refused", message or "login refused"
        else:
            report.detail = exit_detail(exit_code, message)
        return report

    def _remember(self, line: str) -> None:
        self._lines.append(line)
        self._size += len(line) + 1
        while self._size > 2 * MAX_ANSWER_BYTES and len(self._lines) > 1:
            self._size -= len(self._lines.popleft()) + 1
            self._cut = True

    def _answer(self, stdout: str) -> tuple[Json | None, bool]:
        """The answer, and whether there is none because it is too large."""
        file = self.folder / ANSWER_FILE
        if not file.exists():
            answer = closing_object(stdout)
            lost_its_start = answer is None and self._cut and stdout.endswith(("\n}", "}\n```"))
            oversized = lost_its_start or bool(answer and too_large(answer))
            return None if oversized else answer, oversized
        with suppress(OSError):
            if file.stat().st_size > MAX_ANSWER_BYTES:
                return None, True
            if file.is_file():
                return json_object(file.read_bytes()), False
        return None, False
