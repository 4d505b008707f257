"""Any program as an agent: the prompt on stdin, the answer in a file or on stdout."""

import json
from collections import deque
from pathlib import Path

from autopilot.agents.adapter import Invocation
from autopilot.agents.events import TOO_LARGE, exit_detail, too_large
from autopilot.agents.json_extract import Json, amount, closing_object, json_object
from autopilot.core.text import one_line, tail
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS, AgentReport, Progress
from autopilot.storage.atomic_write import write_atomically

EXIT_LIMIT = 75  # EX_TEMPFAIL
EXIT_REFUSED = 77  # EX_NOPERM
REQUEST_FILE = "agent-request.json"
ANSWER_FILE = "agent-answer.json"


def launch(work: Invocation, program: tuple[str, ...], worktree: Path) -> AgentCommand:
    write_atomically(work.folder / REQUEST_FILE, json.dumps(work.call.request), durable=False)
    return AgentCommand(
        argv=program,
        stdin=work.call.prompt,
        env={
            **work.agent.env,
            "AUTOPILOT_ROLE": work.call.role,
            "AUTOPILOT_TASK": work.call.task,
            "AUTOPILOT_REQUEST": str(work.folder / REQUEST_FILE),
            "AUTOPILOT_RESULT": str(work.folder / ANSWER_FILE),
        },
    )


class _TooLarge(Exception):
    pass


class Reader:
    hopeless = False

    def __init__(self, work: Invocation) -> None:
        self._answer_file = work.folder / ANSWER_FILE
        self._lines: deque[str] = deque()  # the end of stdout: enough to hold any answer
        self._size = 0
        self._cut = False
        self._cost: float | None = None
        self._activity = ""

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
        try:
            answer = self._answer(stdout)
        except _TooLarge:
            answer = None
            if exit_code == 0:
                report.detail = TOO_LARGE
                return report
        if answer and (cost := amount(answer.pop("cost_usd", None))) is not None:
            report.cost_usd = cost
        said = one_line(stderr.strip().rpartition("\n")[2])
        if exit_code == 0:
            report.outcome, report.answer = "answered", answer
        elif exit_code == EXIT_LIMIT:
            report.outcome, report.detail = "limit", said or "usage limit reached"
            report.retry_at = amount((answer or {}).get("retry_at"))
        elif exit_code == EXIT_REFUSED:
            report.outcome, report.detail = "refused", said or "login refused"
        else:
            report.detail = exit_detail(exit_code, said)
        return report

    def _remember(self, line: str) -> None:
        self._lines.append(line)
        self._size += len(line) + 1
        while self._size > 2 * MAX_ANSWER_BYTES and len(self._lines) > 1:
            self._size -= len(self._lines.popleft()) + 1
            self._cut = True

    def _answer(self, stdout: str) -> Json | None:
        if self._answer_file.exists():
            return _read_answer(self._answer_file)
        answer = closing_object(stdout)
        beheaded = answer is None and self._cut and stdout.endswith(("\n}", "}\n```"))
        if beheaded or (answer and too_large(answer)):
            raise _TooLarge
        return answer


def _read_answer(file: Path) -> Json | None:
    try:
        if file.stat().st_size > MAX_ANSWER_BYTES:
            raise _TooLarge
        return json_object(file.read_bytes()) if file.is_file() else None
    except OSError:
        return None
