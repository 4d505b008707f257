"""Whether the todo is delivered: how a check and a judge add up, and when a verdict is stale."""

import hashlib
from collections.abc import Mapping

from autopilot.core.criteria import Verdict
from autopilot.core.delivery import Acceptance, RequirementState, RequirementStatus
from autopilot.core.plan import WHOLE_TODO, Plan
from autopilot.core.text import one_line


def plan_digest(plan: Plan) -> str:
    """A verdict stands until a requirement changes, or a PR comes or goes."""
    return text_digest(repr((plan.requirements, sorted(plan.prs))))


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def status_of(check: Verdict | None, ruling: bool | None) -> RequirementStatus:
    """`ruling` is the judge's; None if they could not check. No judge passes a failed check."""
    if ruling is False:
        return "unmet"
    if ruling is None:
        return "unchecked"
    if check is None or check.passed:
        return "met"
    # The product works, says the judge, and no PR can install what this machine lacks.
    return "unchecked" if check.setup_failed or "command not found" in check.output else "unmet"


def unjudged(plan: Plan) -> dict[str, RequirementState]:
    return {
        each.id: RequirementState(text=each.text, check=each.check, prs=plan.covering(each.id))
        for each in plan.requirements
    }


def standing(
    requirements: Mapping[str, RequirementState], acceptance: Acceptance | None, digest: str
) -> dict[str, RequirementState]:
    """The verdicts to show. Of a stale acceptance only what it missed is still worth knowing."""
    shown = dict(requirements)
    if acceptance is None:
        return shown
    for id, verdict in acceptance.verdicts.items():
        known = requirements.get(id, verdict if id == WHOLE_TODO else None)
        same = known and (known.text, known.check) == (verdict.text, verdict.check)
        if known and same and (acceptance.plan_digest == digest or verdict.status == "unmet"):
            shown[id] = verdict.model_copy(update={"prs": known.prs})
    # The judge does not fail the whole for what has failed already, but it is not met either.
    if WHOLE_TODO in acceptance.having("met") and not is_delivered(acceptance, digest):
        shown.pop(WHOLE_TODO, None)
    return shown


def is_delivered(acceptance: Acceptance | None, digest: str) -> bool:
    if acceptance is None or acceptance.plan_digest != digest:
        return False
    return all(verdict.status == "met" for verdict in acceptance.verdicts.values())


def shortfall(acceptance: Acceptance, status: RequirementStatus) -> str:
    """Names each requirement that has this status, and why."""
    verb = "is not met" if status == "unmet" else "could not be checked"
    return "; ".join(
        f"{_name(id, verdict)} {verb}: {one_line(verdict.reason, 300).rstrip('.')}"
        for id, verdict in acceptance.having(status).items()
    )


def _name(id: str, verdict: RequirementState) -> str:
    return "the todo as a whole" if id == WHOLE_TODO else f"{id} ({one_line(verdict.text, 100)})"
