"""The shape of plan.yaml. Dump with `model_dump(mode="json", exclude_defaults=True)`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from autopilot.core.base import AS_WORDS, Deadline, Names, Size, Strict, Texts
from autopilot.core.criteria import CriterionType
from autopilot.core.hooks import Hooks
from autopilot.core.plan import Adoption, Bound, Requirement

MAX_PRS = 2000
MAX_REQUIREMENTS = 200
MAX_VERIFICATION = 16

_FIELDS_OF: dict[CriterionType, set[str]] = {
    "programmatic": {"argv", "check", "timeout_sec"},
    "model_judge": {"rubric_ref"},
    "advisor_judge": {"rubric_ref"},
    "human": {"prompt"},
}


def _upper(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


def at_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(at_commas), AS_WORDS]  # a list, or `a, b`


class OutputCheck(Strict):
    """What a command must print, whatever its exit status."""

    stdout_contains: Annotated[str, Field(min_length=1)] | None = None
    stdout_equals: str | None = None

    @model_validator(mode="after")
    def _checks_one_thing(self) -> Self:
        if (self.stdout_contains is None) == (self.stdout_equals is None):
            raise ValueError("give exactly one of `stdout_contains` and `stdout_equals`")
        return self


class Verification(Strict):
    """One typed criterion."""

    id: str
    type: CriterionType
    text: str | None = None
    argv: tuple[str, ...] = ()
    check: Literal["exit_zero"] | OutputCheck = "exit_zero"
    timeout_sec: Deadline = 30
    rubric_ref: str | None = None
    prompt: str | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "programmatic" and not (self.argv and self.argv[0]):
            raise ValueError("a programmatic criterion needs `argv`, like [pytest, -q]")
        for name in sorted(set().union(*_FIELDS_OF.values()) - _FIELDS_OF[self.type]):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` means nothing to a {self.type} criterion; remove it")
        return self


class PrEntry(Strict):
    """One pull request."""

    id: str
    branch: str
    title: str
    type: str = "code"
    subagent: str | None = None
    depends_on: Words = ()
    covers: Words = ()
    spec: str
    files: Names | None = None
    size: Annotated[Size, BeforeValidator(_upper)] | None = None
    select: Words = ()
    gate: str | None = None
    verification: tuple[Verification, ...] = Field(default=(), max_length=MAX_VERIFICATION)
    bound: Bound = Bound()
    adopt: Adoption | None = None


class PlanFile(Strict):
    """An autopilot plan."""

    version: int = Field(default=1, ge=1, le=1)
    name: str | None = None
    source_todo: str | None = None
    issue: PositiveInt | None = None  # on the forge; `source_todo` holds its text
    created_at: str | None = None
    budget_usd: NonNegativeFloat | None = None
    merge: Literal["auto", "manual"] = "auto"  # `auto` lifts no hold of the settings
    hooks: Hooks = Field(default_factory=dict)
    notes: Texts = ()
    requirements: tuple[Requirement, ...] = Field(default=(), max_length=MAX_REQUIREMENTS)
    prs: tuple[PrEntry, ...] = Field(max_length=MAX_PRS)
