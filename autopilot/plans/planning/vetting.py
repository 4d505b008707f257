"""What vetting a whole plan answers, and the approaches that its PRs start with."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from autopilot.agents.schemas import Vetting
from autopilot.core.approaches import MAX_APPROACH, brief_digest
from autopilot.core.state import PlannedApproach
from autopilot.core.text import printable
from autopilot.plans.planning.checks import ValidatedPlan


def _texts(value: object) -> dict[str, str]:
    """Anything else is no reason to vet the plan again: that PR is vetted by itself."""
    given = value if isinstance(value, dict) else {}
    return {id: text for id, text in given.items() if isinstance(text, str)}


_Texts = Annotated[dict[str, str], BeforeValidator(_texts)]


class PlanVetting(Vetting):
    approaches: _Texts = Field(default_factory=dict)


def vetting_form(ids: Iterable[str]) -> type[PlanVetting]:
    """Its schema names each PR, since strict structured output allows no free keys."""
    schema = {"type": "object", "properties": {id: {"type": ["string", "null"]} for id in ids}}

    class Form(PlanVetting, title="PlanVetting"):
        approaches: Annotated[_Texts, WithJsonSchema(schema)] = Field(default_factory=dict)

    return Form


def planned_approaches(
    draft: ValidatedPlan, given: Mapping[str, str]
) -> dict[str, PlannedApproach]:
    """Each names the brief and the code that it was worked out for. They may be committed."""
    plan, mask = draft.plan, draft.snapshot.project.secrets.mask
    return {
        id: PlannedApproach(text=text, brief=brief_digest(plan, pr), base=draft.snapshot.commit)
        for id, pr in plan.prs.items()
        if (text := mask(printable(given.get(id, ""))).strip()[:MAX_APPROACH])
    }
