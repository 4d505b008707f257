"""What the CLIs have in common: one JSON event a line, from which an outcome is sorted."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from autopilot.agents.adapter import Invocation
from autopilot.agents.json_extract import Json, amount, closing_object, json_object
from autopilot.core.state import Session
from autopilot.core.text import one_line, tail
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS, AgentReport, Progress

Failure = Literal["limit", "refused", "crashed"]

TOO_LARGE = f"its answer is over the limit of {MAX_ANSWER_BYTES:,} bytes"


@dataclass(frozen=True)
class ProviderError:
    """From a CLI's own error event; never from what the model or a tool said."""

    outcome: Failure
    detail: str
    retry_at: float | None = None


def sort_status(status: float | None) -> Failure:
    """What an HTTP status from the provider means. An outage ends by itself, as a limit does."""
    if status in (401, 402, 403):
        return "refused"
    return "limit" if status and (status in (408, 429) or status >= 500) else "crashed"


def dig(value: Any, *keys: str) -> Any:
    """None if the path is not there: events change shape between releases."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def words(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def total(counts: Any, *keys: str) -> int:
    return sum(int(amount(dig(counts, key)) or 0) for key in keys)


def tool_activity(tool: str, arguments: Any) -> str:
    subjects = ("command", "file_path", "filePath", "pattern", "description")
    return f"{tool} {next(filter(None, (words(arguments, key) for key in subjects)), '')}"


def too_large(answer: Json) -> bool:
    compact = json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
    return len(compact.encode(errors="replace")) > MAX_ANSWER_BYTES


def exit_detail(exit_code: int | None, said: str) -> str:
    ending = "it was stopped" if exit_code is None else f"exit status {exit_code}"
    return f"{ending}: {said}" if said else ending


class EventReader(ABC):
    """A subclass reads its CLI's events into these fields; the report follows from them."""

    def __init__(self, work: Invocation) -> None:
        self.work = work
        self.session_id = ""
        self.text = ""  # the last message
        self.answer: Json | None = None  # where the CLI hands it over apart from the text
        self.finished = False  # the CLI said that the turn is complete
        self.trouble: ProviderError | None = None  # the last error that no progress has followed
        self.hopeless = False
        self.cost_usd: float | None = None  # of this job
        self.tokens = 0

    @abstractmethod
    def read(self, event: Json) -> str | None:
        """Returns what the agent is doing, if the event shows that."""

    def feed(self, line: str) -> Progress | None:
        event = json_object(line)
        activity = None if event is None else self.read(event)
        return None if activity is None else Progress(one_line(activity[:1000]), self.cost_usd)

    def session(self) -> Session:
        earlier = self.resumed.cost_usd if self.resumed else None
        costs = [cost for cost in (earlier, self.cost_usd) if cost is not None]
        cost = sum(costs) if costs else None
        return Session(agent=self.work.call.agent, id=self.session_id, cost_usd=cost)

    @property
    def resumed(self) -> Session | None:
        """The earlier conversation, if this job did continue it."""
        return self.work.call.resume if self.session_id == self.work.session_id else None

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        # A CLI that gives up before naming a session does not know the one we asked for. One that
        # we stopped that early may well know it.
        unnamed = self.work.call.resume if exit_code is None else None
        report = AgentReport(
            outcome="crashed",
            text=tail(self.text, MAX_OUTPUT_CHARS),
            session=self.session() if self.session_id else unnamed,
            cost_usd=self.cost_usd,
            tokens=self.tokens,
        )
        if self.finished and not exit_code:
            answer = closing_object(self.text) if self.answer is None else self.answer
            if answer and too_large(answer):
                report.detail = TOO_LARGE
            else:
                report.outcome, report.answer = "answered", answer
        elif self.trouble:
            report.outcome, report.retry_at = self.trouble.outcome, self.trouble.retry_at
            report.detail = one_line(self.trouble.detail, 300)
        else:
            report.detail = exit_detail(exit_code, _complaint(stderr) or "no result")
        return report


def _complaint(stderr: str) -> str:
    """Usage text or a stack trace often follows the line that matters."""
    lines = stderr.strip().splitlines() or [""]
    return one_line(next((line for line in lines if "error" in line.lower()), lines[-1]))
