"""The lifecycle of a PR: which step comes next. A restarted run asks this and nothing else."""

from dataclasses import dataclass
from enum import StrEnum

from autopilot.core.base import Size
from autopilot.core.plan import Node, Pr
from autopilot.core.retry import RetryPolicy
from autopilot.core.settings import Settings
from autopilot.core.state import NodeState

ROUND_CAPS: dict[Size, int] = {"S": 3, "M": 5, "L": 10}


class Step(StrEnum):
    RECONCILE = "reconcile"  # once for each start of a run
    WITHDRAW = "withdraw"  # from the forge's merge queue, when a run is cancelled
    PREPARE = "prepare"
    VET = "vet"
    IMPLEMENT = "implement"
    CHECK = "check"
    PUBLISH = "publish"
    REVIEW = "review"
    UPDATE_STATUS = "show"  # statuses, the comment and replies, on the forge
    CI = "ci"
    SIGN_OFF = "sign-off"
    MERGE = "merge"
    LEAVE_OPEN = "last-look"  # in place of merging, for an adopted PR
    CLEAN_UP = "clean-up"

    REPAIR = "repair"
    QUESTION = "question"  # an agent's, for a person
    RESTACK = "restack"
    REGENERATE = "regenerate"  # shared files, after a conflict
    CATCH_UP = "catch-up"  # with the base, after an amendment
    RECHECK = "recheck"  # the base, after it landed as a tree that was not tested
    CONFIRM = "confirm"  # a `merged` that somebody else wrote
    MISSING = "missing"  # it had merged, and its work has left the base
    HAND_OVER = "hand-over"  # a worktree, for a person
    TAKE_BACK = "take-back"
    COMMIT = "commit"  # what that person left uncommitted
    WAIT = "wait"


@dataclass(frozen=True)
class Policy(RetryPolicy):
    """The settings that bear on one PR or task."""

    vetting: bool = True
    review: bool = True
    hosted: bool = False
    sign_off: bool = False  # it has `human` criteria
    amendable: bool = False  # the planner is asked before it blocks
    stays_open: bool = False  # once it is ready, nothing more is done
    target: str | None = None  # of an adopted PR
    repairs: int = 3
    max_rounds: int | None = None
    max_wall_seconds: float | None = None

    @classmethod
    def of(
        cls, node: Node, settings: Settings, *, hosted: bool, amendable: bool = False
    ) -> "Policy":
        return cls(
            amendable=amendable,
            vetting=settings.vetting,
            review=settings.review.enabled,
            hosted=hosted,
            target=node.adopt.target if node.adopt else None,
            stays_open=node.stays_open,
            sign_off=any(criterion.type == "human" for criterion in node.criteria),
            escalates=isinstance(node, Pr) and bool(settings.roles.get("escalate")),
            retries=settings.limits.retries,
            repairs=node.bound.max_attempts or settings.limits.repairs,
            max_rounds=settings.review.max_rounds,
            max_wait=settings.limits.max_wait,
            max_wall_seconds=node.bound.max_wall_seconds,
        )

    def round_cap(self, size: Size | None) -> int:
        return self.max_rounds or ROUND_CAPS[size or "M"]


def next_step(record: NodeState, policy: Policy, parent: NodeState | None = None) -> Step | None:
    """None: there is nothing to do until something else changes.

    `parent` is the record of the PR that this one is stacked on.
    """
    if record.status in ("blocked", "skipped"):
        has_work = record.status == "blocked" or record.patch or record.draft
        wanted = record.head and has_work and not (record.worktree or record.missing)
        return Step.HAND_OVER if wanted else None
    if record.stop:
        return Step.WAIT if record.stop.kind == "wait" else None
    if record.status == "merged":
        if record.landed_untested:
            return Step.RECHECK
        return None if record.cleaned else Step.CLEAN_UP
    if record.awaits_amendment and not record.claimed:
        return None
    if step := _before_new_work(record, policy):
        return step
    step = _edit(record, policy) or _gate_or_merge(record, policy, parent)
    # A review and a repair update the forge while their agent works.
    later = step in (Step.REVIEW, Step.REPAIR) or _verdicts_to_add_up(record)
    return Step.UPDATE_STATUS if record.forge_stale and policy.hosted and not later else step


def _before_new_work(record: NodeState, policy: Policy) -> Step | None:
    retargeted = policy.target is not None and policy.target != record.target
    if record.claimed:
        return Step.CONFIRM
    if record.missing:
        return Step.MISSING
    if record.merging:
        return Step.MERGE
    if record.head is None or retargeted:
        return Step.PREPARE
    if record.question and not record.reopened:
        return Step.QUESTION
    if record.worktree or record.reopened:
        return Step.TAKE_BACK
    if record.draft and record.draft.finished:
        return Step.COMMIT
    return Step.CATCH_UP if record.behind else None


def _edit(record: NodeState, policy: Policy) -> Step | None:
    if record.failure:
        return Step.REPAIR
    if not record.implemented:
        return Step.VET if policy.vetting and record.approach is None else Step.IMPLEMENT
    if record.rework:
        return Step.REPAIR
    return Step.REGENERATE if record.to_regenerate else None


def _verdicts_to_add_up(record: NodeState) -> bool:
    """After a review. The forge is then told of both at once."""
    evidence = record.evidence
    due = record.patch is not None and record.patch == evidence.left_to_review == evidence.reviewed
    return due and not record.failure


def _gate_or_merge(record: NodeState, policy: Policy, parent: NodeState | None) -> Step | None:
    if parent and (parent.settled or parent.published != record.base):
        return Step.RESTACK if parent.settled or parent.published else None
    if is_ready(record, policy):
        if policy.stays_open:
            return None if record.left_open else Step.LEAVE_OPEN
        return None if parent else Step.MERGE
    return _first_unmet_gate(record, policy)


def is_ready(record: NodeState, policy: Policy) -> bool:
    """The one predicate: every criterion passes on this work, and no blocker or major stands."""
    return record.patch is not None and _first_unmet_gate(record, policy) is None


def _first_unmet_gate(record: NodeState, policy: Policy) -> Step | None:
    evidence = record.evidence
    if record.patch is None or evidence.checked != record.head:
        return Step.CHECK
    review_due = policy.review and evidence.reviewed != record.patch
    # The reviewer may rule on the judged criteria. Only a check finds that all of them are met.
    left_to_review = review_due and evidence.left_to_review == record.patch
    if evidence.judged != record.patch and not left_to_review:
        return Step.CHECK
    if record.published != record.head:
        # A review publishes too. Not after a setback, or each further try would pay a reviewer.
        setback = record.open_findings or record.waiting_since or record.asked or record.rewrite_due
        return Step.REVIEW if review_due and policy.hosted and not setback else Step.PUBLISH
    if record.open_findings:
        return Step.REPAIR
    if review_due:
        return Step.REVIEW
    if policy.hosted and evidence.cleared != record.head:
        return Step.CI
    if policy.sign_off and evidence.approved != record.patch:
        return Step.SIGN_OFF
    return None
