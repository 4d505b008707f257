"""The text of the one comment that shows a plan on its issue. Pure."""

import re
from collections.abc import Iterator

from autopilot.core.delivery import RequirementState
from autopilot.core.plan import Plan
from autopilot.core.state import NodeState, State
from autopilot.core.text import counted, one_line
from autopilot.runs.delivery_report import tally
from autopilot.runs.run_spec import Ending

DELIVERED = "Delivered"
EDITED_SINCE = (
    "This issue was edited after the plan was made, so it stays open. The plan has delivered "
    "what it asked for then."
)
_HOW_TO_CHANGE = (
    "<sub>A plain comment does not change the plan. For that, write "
    "`/autopilot amend WHAT SHOULD CHANGE`.</sub>"
)
_HEADINGS = {"pending": "Planned", "done": DELIVERED, "blocked": "Blocked"}
_WORDS = {"pending": "not started", "implementing": "being written", "review": "in review"}


def heading(word: str, plan: Plan) -> str:
    return f"### {word}: {_plain(plan.name)}\n\nautopilot's plan {_plain(plan.key)}."


def status_comment(plan: Plan, state: State, ending: Ending | None = None) -> str:
    """It changes only when a PR or a requirement moves, since each change is a request."""
    waits = ending == "parked" or any(record.parked for record in state.nodes.values())
    going = "Stopped" if ending == "cancelled" else "Waiting for a person" if waits else "Working"
    records = {id: state.prs.get(id, NodeState()) for id in plan.prs}
    merged = sum(record.status == "merged" for record in records.values())
    counts = filter(None, (f"{merged} of {counted(len(records), 'PR')} merged", tally(state)))
    lines = [f"{heading(_HEADINGS.get(state.status, going), plan)} {', '.join(counts)}.", ""]
    lines += ["| Step | Change | PR | State |", "|---|---|---|---|"]
    for id, record in records.items():
        link = f"#{record.number}" if record.number else ""
        lines.append(f"| {_plain(id)} | {_plain(plan.prs[id].title)} | {link} | {_state(record)} |")
    if requirements := list(_requirements(state)):
        lines += ["", "**Requirements**", "", *requirements]
    if state.plan and state.plan.error:
        lines += ["", f"The plan as a whole: {_plain(state.plan.error)}"]
    if state.status not in ("pending", "done"):  # until a run begins, nobody would read it
        lines += ["", _HOW_TO_CHANGE]
    return "\n".join(lines)


def _state(record: NodeState) -> str:
    if record.reverted and record.status == "skipped":
        return _plain(str(record.reverted))
    if record.parked or record.status in ("blocked", "skipped"):
        word = "waits for a person" if record.parked else record.status
        return f"{word}: {_plain(record.error)}" if record.error else word
    return _WORDS.get(record.status, record.status)


def _requirements(state: State) -> Iterator[str]:
    for each in state.requirements.values():
        yield _requirement(each.text, each)
    if state.todo and state.todo.status != "open":
        yield _requirement("The issue as a whole", state.todo)


def _requirement(text: str, verdict: RequirementState) -> str:
    # Not a task list, whose boxes invite a click that would mean nothing.
    mark = {"met": "✓", "unmet": "✗", "unchecked": "?", "open": "○"}[verdict.status]
    why = f" ({verdict.status}: {_plain(verdict.reason)})" if mark in "✗?" else ""
    return f"- {mark} {_plain(text)}{why}"


def _plain(text: str) -> str:
    """An agent's words must not become a link, an image, HTML or another cell."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text, 300))
