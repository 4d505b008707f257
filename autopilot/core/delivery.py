"""What state.json holds about the todo as a whole: its acceptance, and the plan's amendments."""

from typing import Literal

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.findings import Finding

RequirementStatus = Literal["open", "met", "unmet", "unchecked"]
AmendedBy = Literal["planner", "request", "edit"]  # `request` is `autopilot amend`, or MCP


class RequirementState(Stored):
    status: RequirementStatus = "open"
    reason: str = ""
    text: str = ""
    prs: list[str] = Field(default_factory=list)  # those that cover it
    check: str | None = None
    check_result: str | None = None  # "passed", or what it failed with
    output: str = ""  # the end of what the check printed
    commit: Sha | None = None  # of the base, where it was judged


class Acceptance(Stored):
    """The verdicts on one tree of the base."""

    commit: Sha
    tree: Sha
    plan_digest: str  # of the requirements and the PRs; empty once it must be done again
    todo_digest: str
    verdicts: dict[str, RequirementState]  # by requirement, and `todo` for the whole

    def having(self, status: RequirementStatus) -> dict[str, RequirementState]:
        return {id: verdict for id, verdict in self.verdicts.items() if verdict.status == status}


class Reverted(Stored):
    """A PR had merged, and `autopilot revert` has taken it back."""

    run: str  # of the revert
    number: int | None = None  # with `landed`, the PR as it had merged
    landed: Sha
    revert_number: int | None = None  # None if the work was gone already
    revert_url: str | None = None
    revert_commit: Sha

    def __str__(self) -> str:
        was = f"#{self.number} ({self.landed[:8]})" if self.number else self.landed[:8]
        by = f"by #{self.revert_number}" if self.revert_number else "with no PR"
        return f"it had merged as {was}, and was reverted {by} at {self.revert_commit[:8]}"


class Amendment(Stored):
    """One change to a plan that has begun."""

    by: AmendedBy
    cause: str = ""  # the evidence, or the person's words
    summary: str = ""  # the planner's
    added: list[str] = Field(default_factory=list)
    changed: list[str] = Field(default_factory=list)
    dropped: list[str] = Field(default_factory=list)
    requirements: list[str] = Field(default_factory=list)  # that were added, changed or dropped
    keys: list[str] = Field(default_factory=list)  # of plan.yaml's others, like `merge`
    diff: str = ""  # of the PRs that it changed
    remarks: list[str] = Field(default_factory=list)  # what a person should know about it
    findings: list[Finding] = Field(default_factory=list)  # what vetting left to the PRs
    at: float = 0
    digest: str = ""  # of the plan's files afterwards, so that it is never applied twice

    def __str__(self) -> str:
        parts = {
            "added": self.added,
            "changed": self.changed,
            "dropped": self.dropped,
            "edited the requirements": self.requirements,
            "edited the keys": self.keys,
        }
        return "; ".join(f"{verb} {', '.join(ids)}" for verb, ids in parts.items() if ids)


class ProposedAmendment(Stored):
    """An amendment that is not applied yet, as the files that it will write."""

    amendment: Amendment
    files: dict[str, str]  # by name in the plan folder
    replaces: dict[str, str]  # the digest of each file that it was made from
    needs_person: list[str] = Field(default_factory=list)  # why


class AmendmentRound(Stored):
    """The planner's work on one amendment, from its cause to its approval."""

    cause: str
    prs: list[str] = Field(default_factory=list)  # that wait for it; none after acceptance
    stage: Literal["propose", "ask", "vet", "approve", "apply", "refused"] = "propose"
    attempts: int = 0
    question: str = ""  # the planner's, for a person
    answers: list[str] = Field(default_factory=list)  # each with its question
    answer: str = ""  # the planner's last, as JSON
    errors: list[str] = Field(default_factory=list)  # in that answer; or why it was refused
    sent_back: bool = False  # for majors, which happens once
    proposal: ProposedAmendment | None = None
