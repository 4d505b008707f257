"""state.json: all that is needed to resume a run."""

from typing import Literal

from pydantic import Field

from autopilot.core.base import Sha, Size, Stored
from autopilot.core.criteria import FailedRun, Verdict
from autopilot.core.delivery import (
    Acceptance,
    Amendment,
    AmendmentRound,
    ProposedAmendment,
    RequirementState,
    Reverted,
)
from autopilot.core.findings import Finding
from autopilot.core.handoff import Handoff, Question, Revision
from autopilot.core.hooks import HookEvent
from autopilot.core.plan import PLAN_NODE
from autopilot.core.stops import Stop

STATE_VERSION = 1
PATCH_PREFIX = "v2-"  # tells the identity of a patch from the `git patch-id` of earlier releases
_MAX_OPTIONAL = 10

PlanStatus = Literal["pending", "in_progress", "done", "blocked"]
PrStatus = Literal["pending", "implementing", "review", "merged", "blocked", "skipped"]
FailureKind = Literal["check", "hook", "guard", "protected", "conflict", "ci", "review"]
Location = tuple[Sha, str, int]  # a commit, a path and a line
Gate = Literal["check", "publish", "ci", "merge"]  # in the order that a PR passes them


class ReviewSummary(Stored):
    rounds: int = 0
    fixed: int = 0
    pushed_back: int = 0


class Failure(Stored):
    """The evidence for a repair."""

    kind: FailureKind
    summary: str
    evidence: str = ""
    gate: Gate = "check"


class DraftAnswer(Stored):
    """What an agent answered with edits that could not be committed, for when they can."""

    declined: dict[str, str] = Field(default_factory=dict)  # the reason, by finding
    output: str = ""  # of a playbook's task
    rework: list[str] = Field(default_factory=list)  # that the agent had been given


class Draft(Stored):
    """Edits that are saved but not on the branch: cut short, refused by a hook, or in conflict."""

    commit: Sha
    parents: list[Sha]  # of the commit that it will become
    base: Sha  # what that commit will sit on; not the PR's own while a rebase is in conflict
    finished: bool = False  # they only need committing
    answer: DraftAnswer | None = None  # if it was an agent that finished them


class Session(Stored):
    """An agent's conversation, kept so that a repair, or a job cut short, can pick it up."""

    agent: str
    id: str
    cost_usd: float | None = None  # so far; some CLIs report a running total
    worktree: str | None = None  # where it took place; some CLIs continue it only there
    holds: list[str] = Field(default_factory=list)  # digests of long texts that it was sent


class PlannedApproach(Stored):
    """What vetting the whole plan said about one PR, and what it had before it."""

    text: str
    brief: str  # the digest of what the plan asked of the PR
    base: Sha


class Escalation(Stored):
    """A PR's one try with `roles.escalate`."""

    reason: str  # why it would have blocked
    after: list[str] = Field(default_factory=list)  # the agents that had edited it
    agent: str | None = None  # None: no agent has begun the try

    def __str__(self) -> str:
        after = f", after {', '.join(self.after)}" if self.after else ""
        who = f"escalated to {self.agent}" if self.agent else "to be escalated"
        return f"{who}{after}: {self.reason}"


class Evidence(Stored):
    """Each field names what was judged, so that new work voids it without being told to."""

    checked: Sha | None = None  # guards and commands passed on this commit
    judged: str | None = None  # the judges passed this patch
    left_to_review: str | None = None  # this patch passed its check, but for the judged criteria
    reviewed: str | None = None  # this patch was reviewed
    cleared: Sha | None = None  # CI and the forge's reviewers passed this commit
    approved: str | None = None  # a person passed this patch's `human` criteria


class NodeState(Stored):
    """One PR, or one task of a playbook."""

    number: int | None = None
    status: PrStatus = "pending"
    worktree: str | None = None
    error: str | None = None
    retry_count: int = 0
    review_summary: ReviewSummary | None = None

    title: str = ""
    url: str | None = None
    step: str | None = None  # what it is doing or will do next; for display
    seq: int = 0  # counts steps and never resets; part of every job id
    passed_over: list[str] = Field(default_factory=list)  # agents that kept failing at it
    stop: Stop | None = None
    waiting_since: float | None = None
    asked: str | None = None  # its latest inbox item
    skipped_for: str | None = None  # the dependency that was blocked; None if a person skipped it
    skipped_by_hand: bool = False
    reopened: bool = False  # by `retry`; a person's edits have yet to be picked up
    claimed: PrStatus | None = None  # somebody wrote `merged` over this status; not confirmed yet
    flags: list[str] = Field(default_factory=list)  # what the report must point out
    pending_hooks: list[HookEvent] = Field(default_factory=list, alias="owed")  # yet to be fired
    active_seconds: float = 0
    cost_usd: float | None = None
    unpriced_jobs: int = 0  # agent jobs whose cost is unknown, and so missing from `cost_usd`
    covered_usd: float = 0  # the list price of what a subscription paid for
    estimated: bool = False  # some of `cost_usd` was worked out from tokens
    tokens: int = 0
    denied: list[str] = Field(default_factory=list)  # the latest tool calls that a CLI refused

    base: Sha | None = None  # the commit that the work sits on
    head: Sha | None = None
    patch: str | None = None  # the identity of base..head; None while they do not differ
    equivalent_heads: list[Sha] = Field(default_factory=list, alias="twins")  # with this patch
    stacked_on: str | None = None  # the unmerged PR whose head `base` is
    started_early_on: list[str] = Field(default_factory=list)  # `base` may hold their work
    no_early_start: bool = False  # one was tried, and proved impossible
    draft: Draft | None = None
    git_hooks: list[str] = Field(default_factory=list)  # that its last commit met
    to_regenerate: list[str] = Field(default_factory=list)  # shared files, now as on the base
    session: Session | None = None
    authors: list[str] = Field(default_factory=list)  # the agents that edited it
    pushed: Sha | None = None  # the branch's tip on the forge as last seen: our lease
    rewrite_due: bool = False  # the forge refused a file in commits that are still unpushed
    secrets_at: list[Location] = Field(default_factory=list)  # where the forge has found any
    published: Sha | None = None  # the head that the PR was last brought up to date with
    forge_stale: bool = Field(default=False, alias="news")  # its statuses and comment there
    merging: Sha | None = None  # the tree that a merge request in flight must land
    old_removal: str | None = None  # from the forge's merge queue, before that request
    landed: Sha | None = None  # the commit on the base branch
    landed_untested: bool = Field(default=False, alias="suspect")  # nor has the base passed since
    cleaned: bool = False
    missing: bool = False  # it had merged, and its work has left the base
    started_over: bool = False  # so its commits from before do not show that it has merged
    reverting: str | None = None  # the run of a revert that has not landed yet
    reverted: Reverted | None = None  # it is skipped, until `retry` has it done again

    criteria_digest: str | None = Field(default=None, alias="terms")  # what `evidence` is about
    spec_digest: str | None = None  # of the spec that its work was begun or last amended for
    planned: PlannedApproach | None = None  # until it is vetted, with or without an agent
    approach: str | None = None  # None: not vetted yet
    objections: list[Finding] = Field(default_factory=list)  # from vetting
    implemented: bool = False
    left_out: list[str] = Field(default_factory=list)  # files its agents wrote, and git ignores
    handoff: Handoff | None = None
    revisions: list[Revision] = Field(default_factory=list)  # by its latest repairs
    question: Question | None = None  # that an agent asked, and that is still open
    answered: list[Question] = Field(default_factory=list)
    note: str = ""  # all that came with `retry`, `approve` and `reject`, the oldest first
    rework: list[str] = Field(default_factory=list)  # why an agent must see the work again
    awaits_amendment: str | None = None  # why it blocks, unless the planner revises it
    behind: bool = False  # it was amended, and has yet to take in what has merged since it began
    dropped: bool = False  # from the plan; the record stays for the sake of its work and cost
    failure: Failure | None = None
    repairs: int = 0  # in a row
    repairs_total: int = 0
    conflicts: int = 0  # that went to an agent, since the last `retry`
    escalation: Literal["due", "used"] | None = None  # since the last `retry` or amendment
    escalations: list[Escalation] = Field(default_factory=list)
    stuck_at: Gate | None = None  # passing this gate ends the row
    failures_seen: list[str] = Field(default_factory=list)  # fingerprints, in this row
    recent_failures: list[str] = Field(default_factory=list, alias="setbacks")  # for lessons
    trees_seen: list[str] = Field(default_factory=list)  # that were sent back
    undeclared_edits: list[str] = Field(default_factory=list, alias="strays")
    sent_back: bool = False  # for an edit to a protected path
    size: Size | None = None
    rounds: int = 0  # of review, since the last `retry`
    last_reviewed: tuple[Sha, Sha] | None = None  # the base and head that agents last reviewed
    lapsed: list[str] = Field(default_factory=list)  # review bots that were silent or rate-limited
    findings: list[Finding] = Field(default_factory=list)
    verdicts: list[Verdict] = Field(default_factory=list)
    failed_once: list[FailedRun] = Field(default_factory=list)  # its latest flaky runs
    evidence: Evidence = Field(default_factory=Evidence)

    # For an adopted PR.
    target: str | None = None  # the branch that `base` is on
    left_open: str | None = None  # it is ready, and not to be merged. This says how to go on

    # For a playbook's task, `merged` means done, and on the run's branch.
    output: str = ""  # the agent's summary, or the person's reply
    results: int = 0  # how often it was performed; a person is asked anew about each
    retried: bool = False  # `on_failure: retry` has been used
    replaced_by: str | None = None  # it failed, and this fallback stands in for it
    excused: bool = False  # skipped with nothing lost: replaced, or a fallback that was not needed

    # For the plan's own node.
    acceptance: Acceptance | None = None
    amending: AmendmentRound | None = None
    refused_amendments: int = 0  # rounds that ended with none

    @property
    def finished(self) -> bool:
        return self.status in ("merged", "blocked", "skipped") or self.left_open is not None

    @property
    def settled(self) -> bool:
        """Its dependants may go on: it has merged, or a person took it off the base for good."""
        return self.status == "merged" or (self.missing and self.excused)

    @property
    def active(self) -> bool:
        return self.status in ("implementing", "review")

    @property
    def parents(self) -> list[str]:
        """The dependencies on whose unmerged work it sits."""
        return list(dict.fromkeys(filter(None, (self.stacked_on, *self.started_early_on))))

    @property
    def parked(self) -> bool:
        return self.stop is not None and self.stop.kind == "person"

    @property
    def vetoed(self) -> bool:
        """A person or their hook has stopped it, so only `retry` reopens it."""
        blocked = self.status == "blocked" and not (self.stop and self.stop.amendable)
        return blocked or (self.status == "skipped" and self.skipped_by_hand)

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.blocks_merge]

    @property
    def reviewed_but_not_judged(self) -> bool:
        """Its judged criteria were left to a review that is over, and have not passed yet."""
        evidence = self.evidence
        return self.patch is not None and self.patch == evidence.left_to_review == evidence.reviewed

    @property
    def failed_in_review(self) -> bool:
        """On a criterion that was left to the review."""
        return bool(self.failure and self.failure.kind == "check" and self.reviewed_but_not_judged)

    @property
    def findings_to_answer(self) -> list[Finding]:
        """Those that the next repair is given. A refused commit may hold the answer to them."""
        elsewhere = self.failure and self.failure.kind not in ("hook", "guard")
        return [] if elsewhere and not self.failed_in_review else self.open_findings

    @property
    def optional_findings(self) -> list[Finding]:
        """The minors that go along with the next repair, if there is one."""
        return [f for f in self.findings if f.status == "noted" and not f.offered][:_MAX_OPTIONAL]

    def flag(self, text: str) -> None:
        if text not in self.flags:
            self.flags.append(text)


class State(Stored):
    version: int = STATE_VERSION
    revision: int = 0
    status: PlanStatus = "pending"
    plan_dir: str = ""
    name: str = ""
    run_id: str | None = None  # tells this run's jobs from those of a namesake elsewhere
    started_at: str | None = None
    completed_at: str | None = None
    cost_usd: float | None = None  # None: no agent has reported a cost
    unpriced_jobs: int = 0
    estimated: bool = False
    tokens: int = 0
    completion_owed: bool = False  # the `after_complete` hooks have yet to fire
    invalid_edit: str | None = None  # the errors of a plan edit, which hold starts and merges
    requirements: dict[str, RequirementState] = Field(default_factory=dict)
    todo: RequirementState | None = None  # the source todo as a whole
    plan_findings: list[Finding] = Field(default_factory=list)  # that vetting the plan left
    amendments: list[Amendment] = Field(default_factory=list)
    pending_amendment: ProposedAmendment | None = None  # until its files are written
    plan: NodeState | None = None  # the plan's own node, if it has requirements
    prs: dict[str, NodeState] = Field(default_factory=dict)

    @property
    def nodes(self) -> dict[str, NodeState]:
        """Whatever has jobs, costs money or may wait for a person."""
        return self.prs | ({PLAN_NODE: self.plan} if self.plan else {})
