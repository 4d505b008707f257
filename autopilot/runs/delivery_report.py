"""How much of the todo is delivered, and how the plan changed on the way, in words."""

from collections.abc import Iterator, Mapping

from autopilot.core.delivery import AmendedBy, Amendment, RequirementState
from autopilot.core.plan import PLAN_NODE, WHOLE_TODO
from autopilot.core.state import State
from autopilot.core.text import counted, one_line, printable

_MARKS = {"unmet": "✗", "unchecked": "?", "open": "·", "met": "✓"}  # in the order shown
_AUTHORS: dict[AmendedBy, str] = {
    "planner": "by the planner",
    "request": "at a person's request",
    "edit": "by a person's edit",
}
_OUTPUT_LINES = 5

INVALID_EDIT = "The plan was edited and is not valid. Nothing starts or merges until that is fixed"


def tally(state: State) -> str:
    """Like "3 of 4 requirements met"; empty for a plan that has none."""
    if not state.requirements:
        return ""
    whole = state.todo.status if state.todo else "open"
    but = f", the todo as a whole {whole}" if whole in ("unmet", "unchecked") else ""
    return f"{met(state)} of {counted(len(state.requirements), 'requirement')} met{but}"


def met(state: State) -> int:
    return sum(each.status == "met" for each in state.requirements.values())


def verdicts(state: State) -> list[tuple[str, RequirementState]]:
    """Each requirement, and the todo as a whole, by id. Unmet ones come first."""
    found = list(state.requirements.items())
    if state.todo:
        found.append((WHOLE_TODO, state.todo.model_copy(update={"text": "The todo as a whole"})))
    return sorted(found, key=lambda each: list(_MARKS).index(each[1].status))


def author(amendment: Amendment) -> str:
    return _AUTHORS[amendment.by]


def ways_on(state: State, handle: str) -> dict[str, str]:
    """What a person can do about a plan that has stopped short of its todo, and the commands."""
    missing = any(each.status in ("unmet", "unchecked") for _, each in verdicts(state))
    if not (state.plan and state.plan.status == "blocked" and missing):
        return {}
    return {
        "To have the planner add what is missing": f'autopilot amend {handle} "WHAT TO CHANGE"',
        "To check again, after a fix of your own": f"autopilot retry {handle} {PLAN_NODE} --run",
    }


def requirement_lines(state: State) -> Iterator[str]:
    if found := verdicts(state):
        yield "  Requirements:"
    for id, verdict in found:
        yield from _requirement_lines(id, verdict, state)


def invalid_edit_lines(state: State) -> Iterator[str]:
    if state.invalid_edit:
        yield f"  {INVALID_EDIT}:"
        yield from (f"    {one_line(line, 400)}" for line in state.invalid_edit.splitlines()[:20])


def change_lines(state: State, handle: str) -> Iterator[str]:
    """How the plan has changed, and how a person can take it further."""
    if state.amendments:
        yield "  Amendments:"
    for number, amendment in enumerate(state.amendments, 1):
        what = one_line(str(amendment), 400) or "no PR changed"
        yield f"    {number}. {author(amendment)}: {what}"
        yield from _details({"why": amendment.cause, "summary": amendment.summary})
        yield from (f"        flag: {one_line(remark, 400)}" for remark in amendment.remarks)
    if state.plan_findings:
        yield "  Left open when the plan was vetted:"
        yield from (f"    {one_line(str(finding), 400)}" for finding in state.plan_findings)
    yield from _revert_lines(state)
    yield from (f"  {purpose}: {command}" for purpose, command in ways_on(state, handle).items())


def _revert_lines(state: State) -> Iterator[str]:
    for run in dict.fromkeys(record.reverting for record in state.prs.values() if record.reverting):
        ids = ", ".join(id for id, record in state.prs.items() if record.reverting == run)
        yield f"  A revert of {ids} has not landed yet. See: autopilot status {run}"


def _requirement_lines(id: str, verdict: RequirementState, state: State) -> Iterator[str]:
    judged_at = f" at {verdict.commit[:8]}" if verdict.commit and verdict.status != "open" else ""
    heading = f"{id} {verdict.status}{judged_at}: {verdict.text}"
    yield f"    {_MARKS[verdict.status]} {one_line(heading, 400)}"
    prs = ", ".join(_pr_name(pr, state) for pr in verdict.prs)
    room = 60 if verdict.check_result == "passed" else 300
    check = verdict.check and f"`{one_line(verdict.check, room)}` {check_outcome(verdict)}"
    yield from _details({"evidence": verdict.reason, "check": check, "PRs": prs})
    if verdict.status != "met":
        printed = [line for line in printable(verdict.output).splitlines() if line.strip()]
        yield from (f"        | {one_line(line)}" for line in printed[-_OUTPUT_LINES:])


def check_outcome(verdict: RequirementState) -> str:
    if verdict.check_result in (None, "passed"):
        return verdict.check_result or "has not run"
    return f"failed: {verdict.check_result}"


def _pr_name(id: str, state: State) -> str:
    record = state.prs.get(id)
    return f"{id} #{record.number}" if record and record.number else id


def _details(labelled: Mapping[str, str | None]) -> Iterator[str]:
    return (f"        {label}: {one_line(text, 800)}" for label, text in labelled.items() if text)
