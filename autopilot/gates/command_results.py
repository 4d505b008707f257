"""What a judge is shown of the commands that ran."""

from collections.abc import Sequence
from dataclasses import dataclass

from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.text import printable, start_of, tail

MAX_OUTPUT = 4000  # characters, of one command that passed
_MAX_IN_ALL = 40_000


@dataclass(frozen=True)
class CommandResult:
    id: str
    status: str
    transcript: str


def for_judge(ran: Sequence[tuple[Criterion, Verdict]]) -> list[CommandResult]:
    """Every command is listed, so many of them each get less room."""
    room = min(MAX_OUTPUT, _MAX_IN_ALL // max(len(ran), 1))
    return [_result(criterion, verdict, room) for criterion, verdict in ran]


def _result(criterion: Criterion, verdict: Verdict, room: int) -> CommandResult:
    status = "passed" if verdict.passed else "failed"
    if verdict.exit_code is not None:
        status = f"exit status {verdict.exit_code}"
    if verdict.first_failure:
        status += f", though {verdict.first_failure}"
    output = tail(printable(verdict.output).rstrip(), room) or "(no output is on record)"
    command = start_of(printable(criterion.command), room // 2)
    return CommandResult(criterion.id, status, f"$ {command}\n{output}")
