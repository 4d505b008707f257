"""One entry in the history of a PR or task. A history is for people, and never for decisions."""

from typing import Any, Literal

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.findings import Finding
from autopilot.core.secrets import Secrets
from autopilot.core.text import printable, start_of, tail

Kind = Literal[
    "begun",  # a history without this lacks its first steps
    "tests",  # `items` are the existing tests that the work now changes
    "vetted",
    "implemented",
    "repaired",
    "worked",
    "adopted",
    "committed",
    "rebased",
    "passed",
    "flaky",
    "failed",
    "reviewed",
    "commented",  # by a person or a bot, on the forge
    "assessed",
    "opened",
    "cleared",
    "asked",
    "answered",
    "note",
    "approved",
    "rejected",
    "retried",
    "parked",
    "escalated",
    "stuck",
    "amended",
    "blocked",
    "skipped",
    "reverted",
    "merged",
]
BY_AUTHORS = ("implemented", "repaired", "worked")
Range = tuple[Sha, Sha]

_MAX_TEXT = 6000


class Ruling(Stored):
    """A verdict, with the words of its criterion."""

    id: str
    text: str
    passed: bool
    reason: str = ""
    by: Literal["command", "model", "both", "person"] = "command"

    @property
    def grounds(self) -> str:
        who = "a command and a model" if self.by == "both" else f"a {self.by}"
        return f"by {who}: {self.reason}" if self.reason else f"by {who}"


class Entry(Stored):
    version: int = 1
    kind: Kind
    at: float = Field(default=0, ge=0, lt=1e11)  # 0: unknown
    seq: int | None = None  # of the step, as in the ids of its jobs
    by: list[str] = Field(default_factory=list)  # agents
    text: str = ""
    items: list[str] = Field(default_factory=list)
    evidence: str = ""
    findings: list[Finding] = Field(default_factory=list)
    rulings: list[Ruling] = Field(default_factory=list)
    cause: str = ""
    caused_by: list[Kind] = Field(default_factory=list)  # the kinds of entry that it answers
    diff: Range | None = None
    draft: bool = False  # its edits were kept off the branch

    @property
    def identity(self) -> object:
        """A step that was killed before its state was saved reports the same again."""
        return self.seq, self.kind, self.text

    def masked(self, secrets: Secrets) -> "Entry":
        """And bounded, afterwards, so that no secret is cut in two."""

        def mask(value: Any, key: str = "") -> Any:
            if isinstance(value, dict):
                return {key: mask(each, key) for key, each in value.items()}
            if isinstance(value, list):
                return [mask(each) for each in value]
            if not isinstance(value, str) or key in ("kind", "severity", "status"):
                return value
            text = secrets.mask(printable(value))
            return tail(text, _MAX_TEXT) if key == "evidence" else start_of(text, _MAX_TEXT)

        return Entry.model_validate(mask(self.model_dump()))
