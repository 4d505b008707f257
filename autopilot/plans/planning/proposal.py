"""What the planner answers. Only its shape is defined here; `checks` validates the rest."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from autopilot.agents.schemas import Answer
from autopilot.core.criteria import CriterionType
from autopilot.core.plan import Requirement
from autopilot.core.text import printable
from autopilot.plans.schema import at_commas

Ids = Annotated[Sequence[str], BeforeValidator(at_commas)]  # a list, or `a, b`


class Proposed(Answer):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        """Structured output makes a model fill in every key, with null for what it leaves out."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class ProposedRequirement(Proposed):
    id: str = Field(description="r1, r2, …")
    text: str = Field(description="One thing that the todo asks for, as observable behaviour")
    check: str | None = Field(default=None, description="A command that exits 0 only if it holds")

    def requirement(self) -> Requirement:
        """A model that must fill in every key may give an empty check for none."""
        check = (self.check or "").strip() or None
        return Requirement(id=self.id, text=printable(self.text), check=check)


class ProposedPr(Proposed):
    id: str = Field(description="pr1, pr2, …")
    slug: str = Field(default="", description="A few words in kebab-case, for its branch and spec")
    title: str = Field(description="The subject of its commit")
    type: str = Field(default="code", description="code or docs")
    subagent: str | None = None
    depends_on: Ids = ()
    covers: Ids = Field(default=(), description="The ids of its requirements")
    spec: str = Field(description="The whole spec, in Markdown")


class Proposal(Proposed):
    name: str = Field(default="", description="Two to four words, for the plan and its folder")
    summary: str = ""
    questions: Sequence[str] = Field(default=(), description="Only what a person must decide")
    requirements: Sequence[ProposedRequirement] = ()
    prs: Sequence[ProposedPr] = Field(description="Empty if there is nothing to do")

    @model_validator(mode="before")
    @classmethod
    def _questions_may_stand_alone(cls, data: Any) -> Any:
        """Otherwise `prs` is required, so that nonsense never passes for "nothing to do"."""
        if isinstance(data, dict) and data.get("questions") and data.get("prs") is None:
            return {**data, "prs": []}
        return data


class ProposedOutput(Proposed):
    stdout_contains: str | None = None
    stdout_equals: str | None = None


class ProposedCriterion(Proposed):
    id: str
    type: CriterionType
    text: str | None = Field(default=None, description="Its one claim")
    argv: Sequence[str] | None = None
    check: Literal["exit_zero"] | ProposedOutput | None = None
    timeout_sec: int | None = None
    rubric_ref: str | None = None
    prompt: str | None = None


class ProposedBound(Proposed):
    max_attempts: int | None = None
    max_wall_seconds: int | None = None


class DesignedPr(ProposedPr):
    verification: Sequence[ProposedCriterion] = ()
    bound: ProposedBound | None = None


class Design(Proposal):
    """A proposal with typed criteria, bounds and a budget, each of them optional."""

    prs: Sequence[DesignedPr] = Field(description="Empty if there is nothing to do")
    budget_usd: float | None = None
    finishes_todo: bool = Field(default=False, description="Whether it does all the todo shown")
