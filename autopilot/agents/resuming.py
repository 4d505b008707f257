"""Continues an agent's conversation: what it need not be sent again, and whether it can go on."""

from collections.abc import Sequence
from pathlib import Path

from autopilot.agents.prompts import render
from autopilot.core.acceptance import text_digest
from autopilot.core.settings import Settings
from autopilot.core.state import Session
from autopilot.core.text import fenced, one_line
from autopilot.jobs.job import AgentCall, AgentReport
from autopilot.storage.atomic_write import write_atomically

WHOLE_PROMPT = "whole-prompt.md"  # in the folder of a job that was sent less
# These fail on a conversation that they do not have. The others begin a new one without a word.
_NEVER_START_OVER = ("claude", "codex", "gemini")
_SHORT = 300  # characters; a text of this length costs little more than a pointer to it


def may_leave_out(settings: Settings, agent: str) -> bool:
    """A worker could not read the file that holds the whole prompt."""
    kind = settings.agents[agent].kind if agent in settings.agents else None
    return kind in _NEVER_START_OVER and settings.runner.kind == "local"


def follow_up(prompt: str, session: Session, background: Sequence[str], folder: Path) -> str:
    """The prompt, less the background that this conversation holds word for word.

    A CLI summarises a long conversation unasked, so the whole prompt is kept where it can be read.
    """
    shorter = prompt
    for text in background:
        if text_digest(text) in session.holds:
            pointer = f'[As before: the text that begins "{one_line(text[:200], 60)}"]'
            shorter = shorter.replace(fenced(text), fenced(pointer))
    whole = folder / WHOLE_PROMPT if shorter != prompt else None
    if whole:
        write_atomically(whole, prompt)
    heading, _, rest = shorter.partition("\n")
    return f"{heading}\n\n{render('_resumed', whole=whole)}{rest}"


def was_not_resumed(call: AgentCall, report: AgentReport, *, gave_out: bool) -> bool:
    """Whether the conversation that it was to continue may be why this job is of no use.

    `gave_out`: the CLI ended by itself, and not for the budget.
    """
    if call.resume is None:
        return False
    if report.session and report.session.id != call.resume.id:
        return bool(call.resume.holds)  # it began anew, and was not told all
    return report.outcome == "crashed" and (gave_out or report.session is None)


def after(call: AgentCall, report: AgentReport, background: Sequence[str]) -> Session | None:
    """The job's conversation, and what it now holds. Only an answer shows that a prompt arrived."""
    if not (session := report.session):
        return None
    holds = call.resume.holds if call.resume and call.resume.id == session.id else []
    if report.outcome == "answered":
        sent = (text for text in background if len(text) > _SHORT and fenced(text) in call.prompt)
        # Of two versions of a text, "as before" must mean the later.
        holds = [digest for digest in map(text_digest, background) if digest in holds]
        holds += map(text_digest, sent)
    return session.model_copy(update={"holds": list(dict.fromkeys(holds))})
