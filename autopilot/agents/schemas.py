"""What each role must answer. Keys that we did not ask for are ignored; missing ones are not."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool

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


class DeclinedFinding(Answer):
    id: str
    reason: str


class WorkAnswer(Answer):
    summary: str | None = None
    declined: Annotated[list[DeclinedFinding], BeforeValidator(_none_as_empty)] = Field(default=[])
    blocked: str | None = None
