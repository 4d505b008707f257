"""The comments in which autopilot asks, and acknowledges an answer. Pure."""

import re

from autopilot.core.plan import PLAN_NODE
from autopilot.core.text import fenced, one_line, printable, start_of
from autopilot.runs.comment_ledger import Command, Notice, Waiting

_MAX_TEXT, _MAX_EVIDENCE = 6000, 30_000
_BREAK = "\u200b"  # a space of no width
_HEADINGS = {
    "question": "has a question",
    "approval": "needs your approval",
    "notice": "needs you",
    "blocked": "is blocked",
}


def notice_text(notice: Notice, *, on_its_pr: bool) -> str:
    about = notice.about
    subject = "The plan" if about.node == PLAN_NODE else about.node or "autopilot"
    commit = f"For commit {about.head}. " if about.head else ""
    if notice.ending:
        asked = f"{subject}: {one_line(about.text, 300)}"
        return f"✅ **{notice.ending}**\n\n{quotation(asked)}\n\n<sub>{commit}Id {about.id}</sub>"
    heading = "was left out, so the plan is blocked" if about.skipped else _HEADINGS[about.kind]
    parts = [
        f"### ⏸️ {subject} {heading}",
        quotation(about.text),
        _folded(about),
        "\n".join(f"- {way}" for way in _ways(about, "" if on_its_pr else f" {about.id}")),
        f"<sub>{commit}Anybody with write access can answer, in a comment below, "
        f"and not in a review. Id {about.id}</sub>",
    ]
    return "\n\n".join(filter(None, parts))


def acknowledgement(command: Command) -> str:
    return f"To [{command.author}'s comment]({command.url}): {command.outcome}"


def quotation(text: str) -> str:
    """An agent may have written it, so it can hide nothing, load no image and hold no command."""
    text = start_of(printable(text).strip(), _MAX_TEXT)
    text = re.sub(r"<(?=[!/?a-zA-Z])|!(?=\[)|\](?=:)|/(?=autopilot\b)", rf"\g<0>{_BREAK}", text)
    return "\n".join(f"> {line}" for line in text.splitlines())


def can_skip(about: Waiting) -> bool:
    return about.node != PLAN_NODE and not about.skipped


def _ways(about: Waiting, name: str) -> list[str]:
    """No line begins with a command, since some mail programs repeat a comment unmarked."""

    def write(verb: str, note: str = "") -> str:
        return f"`/autopilot {verb}{name} {note}".rstrip() + "`"

    match about.kind:
        case "question":
            answer = f"To answer: reply here, or write {write('approve', 'YOUR ANSWER')}"
            return [answer, f"To stop it: {write('reject', 'WHY')}"]
        case "approval":
            return [f"To say yes: {write('approve')}", f"To say no: {write('reject', 'WHY')}"]
        case "notice":
            return [f"To try again: {write('approve')}", f"To stop it: {write('reject', 'WHY')}"]
    skip = [f"To leave it out: {write('skip')}"] if can_skip(about) else []
    amend = "To change the plan: `/autopilot amend WHAT SHOULD CHANGE`"
    return [f"To try again: {write('retry')}, with any advice after it", *skip, amend]


def _folded(about: Waiting) -> str:
    if not (evidence := printable(about.evidence).strip()):
        return ""
    summary = "Details"
    if len(evidence) > _MAX_EVIDENCE:
        summary += f", cut short. For all of it, run: autopilot inbox {about.id}"
    shown = fenced(evidence[:_MAX_EVIDENCE].replace("/autopilot ", f"/{_BREAK}autopilot "))
    return f"<details><summary>{summary}</summary>\n\n{shown}\n\n</details>"
