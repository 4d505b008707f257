"""What each role must answer. Keys that we did not ask for are ignored; missing ones are not."""

import re
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
)

from autopilot.core.findings import Finding, Severity
from autopilot.core.text import printable


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _none_as_empty(value: object) -> object:
    return [] if value is None else value


class Answer(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class ReportedFinding(Answer):
    severity: Annotated[Severity, BeforeValidator(_lowered)]
    file: str | None = None
    line: int | None = None
    text: str = Field(min_length=1)

    def finding(self, by: str) -> Finding:
        file = self.file.removeprefix("./") if self.file else None
        text = printable(self.text)[:4000]
        return Finding(severity=self.severity, file=file, line=self.line, text=text, by=by)


class Vetting(Answer):
    approach: str
    findings: list[ReportedFinding]


class Review(Answer):
    findings: list[ReportedFinding]


class Ruling(Answer):
    id: str
    passed: StrictBool
    reason: str | None = None


class Judgement(Answer):
    verdicts: list[Ruling]


def _well_formed(value: object) -> list[Ruling]:
    """A claim with a malformed verdict goes to the judge, and the review's findings still count."""
    rulings, doubtful = [], set()
    for item in value if isinstance(value, list) else ():
        try:
            rulings.append(Ruling.model_validate(item))
        except ValidationError:
            doubtful.add(str(item.get("id")) if isinstance(item, dict) else None)
    return [each for each in rulings if not (each.passed and each.id in doubtful)]


class ReviewWithVerdicts(Review):
    model_config = ConfigDict(title="Review")  # a stored job's form is known by its title

    verdicts: Annotated[list[Ruling], BeforeValidator(_well_formed)] = Field(default=[])


class DeclinedFinding(Answer):
    id: str
    reason: str


def _says_something(text: str) -> bool:
    """Models write "None" where they mean null, and that must not wake a person."""
    return not re.fullmatch(r"(none|null|nothing|n/a|-)?\.?", printable(text).strip().lower())


def _lone_text_as_list(value: object) -> object:
    return ([value] if value.strip() else None) if isinstance(value, str) else value


def _real_items(items: list[str] | None) -> list[str] | None:
    return items and [item for item in items if _says_something(item)]


def _real_text(text: str | None) -> str | None:
    return text if text and _says_something(text) else None


_Items = Annotated[
    list[str] | None, BeforeValidator(_lone_text_as_list), AfterValidator(_real_items)
]


class WorkAnswer(Answer):
    summary: str | None = None
    deviations: _Items = None  # None leaves what an earlier agent listed
    left_undone: _Items = None
    question: Annotated[str | None, AfterValidator(_real_text)] = None
    declined: Annotated[list[DeclinedFinding], BeforeValidator(_none_as_empty)] = Field(default=[])
    blocked: str | None = None
