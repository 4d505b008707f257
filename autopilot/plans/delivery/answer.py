"""What the planner answers when it amends a plan. Only its shape is defined here."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from autopilot.core.text import one_line
from autopilot.plans.planning.proposal import Ids, Proposed, ProposedCriterion, ProposedRequirement


class AmendedPr(Proposed):
    """A new PR, or an unmerged one. That keeps each key which is left out or null."""

    id: str
    slug: str | None = Field(default=None, description="Of a new PR: a few words in kebab-case")
    title: str | None = None
    type: str | None = Field(default=None, description="code or docs")
    subagent: str | None = None
    depends_on: Ids | None = None
    covers: Ids | None = None
    spec: str | None = Field(default=None, description="The whole spec, in Markdown")
    verification: Sequence[ProposedCriterion] | None = None


class AmendmentAnswer(Proposed):
    summary: str = Field(default="", description="What was wrong, and how this puts it right")
    questions: Sequence[str] = Field(default=(), description="Only what a person must decide")
    requirements: Sequence[ProposedRequirement] = Field(default=(), description="Usually empty")
    prs: Sequence[AmendedPr] = ()
    drop: Ids = Field(default=(), description="The ids of unmerged PRs")

    @model_validator(mode="after")
    def _is_no_nonsense(self) -> Self:
        if not self.model_fields_set - {"summary"}:
            raise ValueError("it has neither `prs` nor `drop`")
        return self

    @property
    def question(self) -> str:
        return " ".join(filter(None, (one_line(each, 1000) for each in self.questions)))

    @property
    def is_empty(self) -> bool:
        return not (self.prs or self.drop or self.requirements)

    def as_given(self) -> str:
        return self.model_dump_json(indent=1, exclude_defaults=True)
