"""What a step can report. `transitions.apply` turns these into the next record."""

from dataclasses import dataclass, field

from autopilot.core.base import Sha, Size
from autopilot.core.cost import Cost
from autopilot.core.criteria import FailedRun, Verdict
from autopilot.core.delivery import Acceptance, AmendmentRound, Reverted
from autopilot.core.findings import Finding
from autopilot.core.handoff import Question, Reported
from autopilot.core.secrets import Secrets
from autopilot.core.state import Draft, Failure, Location, Session
from autopilot.core.stops import Stop


@dataclass(frozen=True)
class Change:
    """A head, and the work that it holds on top of a base."""

    base: Sha
    head: Sha
    tree: Sha
    patch: str | None


@dataclass(frozen=True)
class Prepared:
    base: Sha
    stacked_on: str | None = None
    pushed: Sha | None = None


@dataclass(frozen=True)
class StartedEarly:
    """Its work must be moved off that of these PRs before any gate; with none, it has been."""

    on: tuple[str, ...]


@dataclass(frozen=True)
class Postponed:
    """It has nothing to start on yet, and waits to be scheduled again."""

    no_early_start: bool = False


@dataclass(frozen=True)
class Vetted:
    approach: str
    findings: list[Finding]


@dataclass(frozen=True)
class Attempted:
    """An editing agent's job has ended. The outcomes that follow it are that job's."""

    agent: str
    session: Session | None  # None: its conversation cannot go on
    interrupted: bool = False  # by a limit, a restart or its own question, so it has not failed


@dataclass(frozen=True)
class Edited:
    """An agent finished, and its work is on the branch."""

    change: Change
    agent: str | None = None
    declined: dict[str, str] = field(default_factory=dict)  # the reason, by finding


@dataclass(frozen=True)
class Performed:
    """A playbook's task has a result, which need not change any file."""

    change: Change
    output: str
    agent: str | None = None


@dataclass(frozen=True)
class LeftOut:
    """All the files that its agents wrote and that are still not committed."""

    paths: list[str]


@dataclass(frozen=True)
class Asked:
    """An agent needs a person's decision."""

    question: Question


@dataclass(frozen=True)
class Answered:
    text: str  # empty: the agent is to decide


@dataclass(frozen=True)
class Rejected:
    """A person said no to its item in the inbox."""

    reason: str
    note: str = ""


@dataclass(frozen=True)
class DraftSaved:
    draft: Draft | None
    agent: str | None = None
    session: Session | None = None  # of a job that was stopped; None leaves the record's


@dataclass(frozen=True)
class GitHooksSeen:
    names: list[str]


@dataclass(frozen=True)
class Adopted:
    """A person's commits, or ours from a run whose state is gone."""

    change: Change


@dataclass(frozen=True)
class Rebased:
    change: Change


@dataclass(frozen=True)
class ToRegenerate:
    """These shared files conflicted, and were replaced by the base's. Their commands are due."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class Regenerated:
    pass


@dataclass(frozen=True)
class Unstacked:
    """Its parent has merged, so it now targets the base branch."""


@dataclass(frozen=True)
class Pushed:
    tip: Sha | None


@dataclass(frozen=True)
class PushRefused:
    """For what a file holds. The unpushed commits must be replaced before the next push."""

    secrets_at: list[Location]


@dataclass(frozen=True)
class SecretsFound:
    """By the forge. Its agents may have quoted them in what the PR is to say."""

    secrets: Secrets


@dataclass(frozen=True)
class Judged:
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Flaky:
    run: FailedRun


@dataclass(frozen=True)
class Passed:
    """The head met the guards, the commands and the judges."""

    criteria_digest: str
    undeclared_edits: list[str] = field(default_factory=list)
    judged: bool = True  # False: the judged criteria wait for the review


@dataclass(frozen=True)
class Voided:
    """The criteria have changed since they were met."""


@dataclass(frozen=True)
class Lost:
    """Its commits are not in this clone, so it starts again from what the forge has."""


@dataclass(frozen=True)
class Published:
    number: int
    url: str | None


@dataclass(frozen=True)
class Linked:
    """The PR that it adopts."""

    number: int
    url: str | None
    target: str


@dataclass(frozen=True)
class LeftOpen:
    """An adopted PR is ready, and merging it is left to people."""

    way_on: str


@dataclass(frozen=True)
class Unpublished:
    """Its PR was closed, and `retry` asks for a new one."""


@dataclass(frozen=True)
class Reviewed:
    findings: list[Finding]  # all of them, from every round
    size: Size | None
    new_round: bool = True
    read: tuple[Sha, Sha] | None = None  # the base and head, if it was agents who reviewed


@dataclass(frozen=True)
class GateLapsed:
    bot: str


@dataclass(frozen=True)
class StatusUpdated:
    answered: frozenset[str] = frozenset()  # findings


@dataclass(frozen=True)
class Cleared:
    """CI and the forge's reviewers passed the head; or, a moment before merging, no longer do."""

    holds: bool = True


@dataclass(frozen=True)
class SignedOff:
    verdicts: list[Verdict]


@dataclass(frozen=True)
class MergeRequested:
    tree: Sha | None  # None: the request is known to have failed


@dataclass(frozen=True)
class RemovalSeen:
    """From the forge's merge queue, before the PR asks to join it again."""

    id: str | None


@dataclass(frozen=True)
class Merged:
    commit: Sha
    landed_untested: bool = False


@dataclass(frozen=True)
class Unconfirmed:
    """Nothing confirms the `merged` that somebody wrote."""


@dataclass(frozen=True)
class Missing:
    """It had merged, and its work is no longer on the base."""


@dataclass(frozen=True)
class StartedOver:
    """What merged does not count, so it is done again as a new PR."""


@dataclass(frozen=True)
class Reverting:
    run: str | None  # None: the revert was called off


@dataclass(frozen=True)
class TakenBack:
    """Its revert has landed."""

    reverted: Reverted
    dependency: str | None  # that went with it, and whose `retry` reopens it too


@dataclass(frozen=True)
class Reworded:
    """Its spec was edited after it merged, and asks for no other work."""

    spec_digest: str


@dataclass(frozen=True)
class Cleaned:
    pass


@dataclass(frozen=True)
class WorktreeChanged:
    worktree: str | None  # None: taken back


@dataclass(frozen=True)
class Flagged:
    text: str


@dataclass(frozen=True)
class Spent:
    seconds: float = 0
    cost_usd: float | None = None
    unpriced_jobs: int = 0
    covered_usd: float = 0
    tokens: int = 0
    denied: tuple[str, ...] = ()  # tool calls that the agents' CLIs refused
    estimated: bool = False

    @property
    def cost(self) -> Cost:
        return Cost(self.cost_usd, self.unpriced_jobs, self.covered_usd, self.estimated)


@dataclass(frozen=True)
class Resumed:
    note: str = ""  # that came with a person's approval


@dataclass(frozen=True)
class Reopened:
    note: str = ""


@dataclass(frozen=True)
class Skipped:
    dependency: str | None = None  # None: a person skipped it
    why: str | None = None  # instead of the usual words
    excused: bool = False


@dataclass(frozen=True)
class Amended:
    """Its spec has changed, or it has a new dependency."""

    reason: str  # for the agent


@dataclass(frozen=True)
class CaughtUp:
    stacked_on: str | None


@dataclass(frozen=True)
class Dropped:
    why: str


@dataclass(frozen=True)
class Assessed:
    """The plan's own node has new verdicts on the requirements."""

    acceptance: Acceptance


@dataclass(frozen=True)
class Amending:
    """The plan's own node is this far with an amendment."""

    round: AmendmentRound | None


Outcome = (
    Prepared
    | StartedEarly
    | Postponed
    | Vetted
    | Attempted
    | Edited
    | Performed
    | Reported
    | LeftOut
    | Asked
    | Answered
    | Rejected
    | DraftSaved
    | GitHooksSeen
    | Adopted
    | Rebased
    | ToRegenerate
    | Regenerated
    | Unstacked
    | Pushed
    | PushRefused
    | SecretsFound
    | Judged
    | Flaky
    | Passed
    | Voided
    | Lost
    | Published
    | Linked
    | LeftOpen
    | Unpublished
    | Reviewed
    | GateLapsed
    | StatusUpdated
    | Cleared
    | SignedOff
    | MergeRequested
    | RemovalSeen
    | Merged
    | Unconfirmed
    | Missing
    | StartedOver
    | Reverting
    | TakenBack
    | Reworded
    | Cleaned
    | WorktreeChanged
    | Flagged
    | Spent
    | Resumed
    | Reopened
    | Skipped
    | Amended
    | CaughtUp
    | Dropped
    | Assessed
    | Amending
    | Failure
    | Stop
)
