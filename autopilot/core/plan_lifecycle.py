"""The lifecycle of the plan's own node, which accepts the todo and has the plan amended."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from autopilot.core import outcomes as o
from autopilot.core import transitions
from autopilot.core.acceptance import is_delivered, shortfall
from autopilot.core.delivery import AmendmentRound
from autopilot.core.lifecycle import Policy, Step
from autopilot.core.plan import PLAN_NODE
from autopilot.core.scheduling import Records
from autopilot.core.settings import Settings
from autopilot.core.state import NodeState, State
from autopilot.core.stops import Stop
from autopilot.core.text import counted


class PlanStep(StrEnum):
    ACCEPT = "accept"
    CONFIRM = "confirm-requirements"  # by a person, where the judge could not
    AMEND = "amend"
    VET = "vet-amendment"
    APPROVE = "approve-amendment"


_STEP_AT = {
    "propose": PlanStep.AMEND,
    "ask": PlanStep.AMEND,
    "vet": PlanStep.VET,
    "approve": PlanStep.APPROVE,
}


def next_step(record: NodeState, prs: Records, digest: str) -> str | None:
    """`digest` is that of the plan as it is now."""
    if record.stop:
        return Step.WAIT if record.stop.kind == "wait" else None
    if record.amending:
        return _STEP_AT.get(record.amending.stage)
    if not all_landed(prs):
        return None
    acceptance = record.acceptance
    if acceptance is None or acceptance.plan_digest != digest:
        return PlanStep.ACCEPT
    only_unchecked = acceptance.having("unchecked") and not acceptance.having("unmet")
    return PlanStep.CONFIRM if only_unchecked else None


def all_landed(records: Records) -> bool:
    return all(
        record.settled and not (record.landed_untested or record.pending_hooks or record.reverting)
        for id, record in records.items()
        if id != PLAN_NODE
    )


def apply(
    record: NodeState, outcomes: Sequence[o.Outcome], policy: Policy, digest: str, now: float
) -> NodeState:
    amended = any(isinstance(outcome, o.Amended) for outcome in outcomes)
    retried = any(isinstance(outcome, o.Reopened) for outcome in outcomes)
    others = [outcome for outcome in outcomes if not isinstance(outcome, o.Amended)]
    after, round = transitions.apply(record, others, policy, now), record.amending
    if after.status == "blocked" != record.status:
        _settle_failure(after, digest)
    if amended or retried:
        after = _begun_again(transitions.apply(after, [o.Reopened()], policy, now), digest)
        after.refused_amendments = 0 if retried else after.refused_amendments
    elif round and not after.amending:
        after.stop = after.error = None  # whatever it was asking is moot
        after.refused_amendments += round.stage == "refused" and round.attempts > 0
        if round.stage == "refused" and not round.prs:
            after = transitions.apply(after, [_not_amended(round.cause, round)], policy, now)
    after.reopened, after.rework = False, []  # it has no work of its own to pick up or redo
    return after


def _settle_failure(record: NodeState, digest: str) -> None:
    why, acceptance = record.error or "", record.acceptance
    if record.amending:  # it is only the round that has failed
        record.amending = refused(record.amending, why)
        record.status, record.stop, record.error = "pending", None, None
    elif acceptance and acceptance.plan_digest == digest and record.vetoed:
        for verdict in acceptance.having("unchecked").values():
            verdict.status, verdict.reason = "unmet", why


def _begun_again(record: NodeState, digest: str) -> NodeState:
    round = record.amending
    if not (round and round.stage == "refused" and round.prs):  # those have yet to be told
        record.amending = None
    if record.acceptance and not is_delivered(record.acceptance, digest):
        record.acceptance.plan_digest = ""
    return record


def refused(round: AmendmentRound, why: str) -> AmendmentRound:
    return round.model_copy(update={"stage": "refused", "errors": [why], "proposal": None})


def consequences(
    record: NodeState | None, records: Records, state: State, settings: Settings, digest: str
) -> Iterator[tuple[str, o.Outcome]]:
    """Begins a round for what needs an amendment, and blocks what a round has left as it was."""
    waiting = {id: why for id, pr in records.items() if (why := pr.awaits_amendment)}
    if record is None or record.status == "blocked":
        for id, why in waiting.items():
            yield id, Stop(kind="blocked", reason=why, amendable=True)
    elif round := record.amending:
        left = [id for id in round.prs if id in waiting]
        if round.stage == "refused" and left:
            yield from ((id, _not_amended(waiting[id], round)) for id in left)
        elif round.stage == "refused" or (round.prs and not left):
            yield PLAN_NODE, o.Amending(None)
    elif cause := _cause(record, records, waiting, digest):
        round = AmendmentRound(cause=cause, prs=list(waiting))
        why_not = _out_of_amendments(record, state, settings)
        yield PLAN_NODE, o.Amending(refused(round, why_not) if why_not else round)


def control_error(records: Records, action: str, digest: str) -> str | None:
    record = records[PLAN_NODE]
    if action == "skip":
        return "acceptance cannot be skipped. To do without a requirement, take it out of plan.yaml"
    if is_delivered(record.acceptance, digest):
        return "every requirement is met already"
    if not (all_landed(records) or record.amending):
        return "acceptance begins once every PR has merged. Retry one of those"
    return None


def _cause(record: NodeState, records: Records, waiting: dict[str, str], digest: str) -> str:
    if waiting:
        return "; ".join(f"{id}: {why}" for id, why in waiting.items())
    acceptance = record.acceptance
    if acceptance and acceptance.plan_digest == digest and all_landed(records):
        return shortfall(acceptance, "unmet")
    return ""


def _out_of_amendments(record: NodeState, state: State, settings: Settings) -> str | None:
    if settings.amend == "never":
        return "`amend` is set to never"
    limit = settings.limits.amendments
    made = sum(amendment.by == "planner" for amendment in state.amendments)
    if max(made, record.refused_amendments) >= limit:
        return f"the planner has used its {counted(limit, 'amendment')} (limits.amendments)"
    return None


def _not_amended(cause: str, round: AmendmentRound) -> Stop:
    reason = f"{cause.rstrip('.')}. Not amended: {round.errors[0]}"
    return Stop(kind="blocked", reason=reason, amendable=True)
