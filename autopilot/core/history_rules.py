"""What a transition adds to the history of a PR or task."""

from collections.abc import Iterator, Mapping, Sequence

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.criteria import TESTS_KEPT, VERIFY, Criterion, Verdict
from autopilot.core.delivery import Acceptance
from autopilot.core.findings import Finding
from autopilot.core.handoff import Reported
from autopilot.core.history import Entry, Kind, Range, Ruling
from autopilot.core.lifecycle import Step
from autopilot.core.plan import WHOLE_TODO
from autopilot.core.state import Failure, NodeState
from autopilot.core.step_subjects import cause_of_repair

_AGENT_EDITS: dict[str | None, Kind] = {
    Step.IMPLEMENT: "implemented",
    Step.REPAIR: "repaired",
    "work": "worked",  # a playbook's task
}
_TESTS_KEPT = "Its edits to existing tests are called for, and weaken none"
_IN_THE_QUEUE = "In the merge queue, on top of the latest base."
_TESTED_AS_LANDED = "`verify` passed on the files that landed."

Criteria = Mapping[str, Criterion]


def entries_for(
    before: NodeState, after: NodeState, outcomes: Sequence[o.Outcome], criteria: Criteria
) -> list[Entry]:
    """In the order in which it happened. Most transitions add nothing."""
    found = [*_edits(before, after, outcomes)]
    failure = next((each for each in outcomes if isinstance(each, Failure)), None)
    for outcome in outcomes:
        found += _of_outcome(outcome, before, after, criteria)
    if review := next((each for each in found if each.kind == "reviewed"), None):
        # One job gave its findings and its verdicts, so they are one step.
        for judged in [each for each in found if each.kind in ("passed", "failed")]:
            review.rulings, review.evidence = judged.rulings, judged.evidence
            found.remove(judged)
    elif failure:  # it says more than the verdicts that it came of
        found = [*(each for each in found if each.kind != "failed"), _failed(failure)]
    return [*found, *_new_standing(before, after, criteria)]


def _tip(record: NodeState) -> tuple[Sha | None, Sha | None]:
    """What its work sits on, and the work, with the edits that are not committed yet."""
    return (record.draft.base, record.draft.commit) if record.draft else (record.base, record.head)


def _own_diff(before: NodeState, after: NodeState) -> Range | None:
    """Across a change of base, the whole work: the difference would be mostly other people's."""
    (old_base, old), (base, new) = _tip(before), _tip(after)
    start = old if old_base == base else base
    return (start, new) if start and new and new not in (start, old) else None


def _edits(before: NodeState, after: NodeState, outcomes: Sequence[o.Outcome]) -> Iterator[Entry]:
    kinds, diff = set(map(type, outcomes)), _own_diff(before, after)
    said = next((each for each in outcomes if isinstance(each, Reported)), None)
    # A conflict is saved as a draft too, but nobody wrote it.
    drafted = diff and o.DraftSaved in kinds and _tip(before)[0] == _tip(after)[0]
    if said or (before.step in _AGENT_EDITS and (drafted or o.Edited in kinds)):
        yield _by_agent(before, after, said or Reported(), diff)
    elif diff and before.step in (Step.COMMIT, Step.REGENERATE):
        yield Entry(kind="committed", diff=diff)
    elif diff and (kinds & {o.Adopted, o.Performed} or (drafted and before.step == Step.TAKE_BACK)):
        yield Entry(kind="adopted", diff=diff)
    elif o.Rebased in kinds and after.base and after.base != before.base:
        yield Entry(kind="rebased", text=after.base[:8])


def _by_agent(before: NodeState, after: NodeState, said: Reported, diff: Range | None) -> Entry:
    entry = Entry(
        kind=_AGENT_EDITS.get(before.step, "repaired"),
        text=said.summary,
        items=[
            *(f"Left undone: {item}" for item in said.left_undone or ()),
            *(f"Deviation: {item}" for item in said.deviations or ()),
        ],
        findings=[each for each in _changed(before, after) if each.status == "declined"],
        diff=diff,
        draft=bool(diff and after.draft),
    )
    if entry.kind == "repaired":
        entry.cause = cause_of_repair(before)
        entry.caused_by += ["failed"] if before.failure else []
        entry.caused_by += (
            ["reviewed"] if before.findings_to_answer or before.failed_in_review else []
        )
        entry.caused_by += ["commented"] if before.findings_to_answer else []
        entry.caused_by += ["retried", "answered", "amended"] if before.rework else []
    return entry


def _of_outcome(
    outcome: o.Outcome, before: NodeState, after: NodeState, criteria: Criteria
) -> Iterator[Entry]:
    match outcome:
        case o.Prepared() if before.head is None:
            yield Entry(kind="begun")
        case o.Vetted(approach, findings):
            yield Entry(kind="vetted", evidence=approach, findings=findings)
        case o.Judged(verdicts) if verdicts:
            kind: Kind = "passed" if all(each.passed for each in verdicts) else "failed"
            output = "\n".join(each.output for each in verdicts if not each.passed)
            for run in filter(None, (each.first_failure for each in verdicts)):
                yield Entry(kind="flaky", text=str(run), evidence=run.output)
            yield Entry(kind=kind, rulings=_rulings(verdicts, criteria), evidence=output.strip())
        case o.Assessed(acceptance) if acceptance.plan_digest:  # else it was only voided
            yield Entry(kind="assessed", rulings=list(_of_requirements(acceptance)))
        case o.Flaky(run):
            yield Entry(kind="flaky", text=str(run), evidence=run.output)
        case o.Reviewed(read=read) if (changed := _changed(before, after)) or read:
            yield Entry(kind="reviewed" if read else "commented", findings=changed)
        case o.Published(number) if number != before.number:
            yield Entry(kind="opened", text=f"#{number}")
        case o.Cleared(True):
            yield Entry(kind="cleared")
        case o.SignedOff(verdicts):
            yield Entry(kind="approved", rulings=_rulings(verdicts, criteria))
        case o.Asked(question):
            yield Entry(kind="asked", text=question.text)
        case o.Answered(text):
            yield Entry(kind="answered", text=text or "The agent is to decide.")
        case o.Resumed(note) if note:
            yield Entry(kind="note", text=note)
        case o.Rejected(_, note):
            yield Entry(kind="rejected", text=note)
        case o.Reopened(note):
            yield Entry(kind="retried", text=note)
        case o.Amended(reason):
            yield Entry(kind="amended", text=reason)


def _new_standing(before: NodeState, after: NodeState, criteria: Criteria) -> Iterator[Entry]:
    why = after.error or ""
    for escalation in after.escalations[len(before.escalations) :]:
        yield Entry(kind="escalated", text=escalation.reason)
    if after.reverted and not before.reverted:
        yield Entry(kind="reverted", text=why)
    elif after.status == "merged" != before.status:
        tested = before.merging and VERIFY in criteria and not after.landed_untested
        items = [_TESTED_AS_LANDED] if tested else []
        yield Entry(kind="merged", text=(after.landed or "")[:8], items=items)
    elif after.status == "blocked" != before.status:
        yield Entry(kind="blocked", text=why)
    elif after.status == "skipped" != before.status:
        yield Entry(kind="skipped", text=why)
    elif after.awaits_amendment and not before.awaits_amendment:
        yield Entry(kind="stuck", text=after.awaits_amendment)
    elif after.parked and not (before.parked or after.question):
        yield Entry(kind="parked", text=why)


def _failed(failure: Failure) -> Entry:
    where = [_IN_THE_QUEUE] if (failure.kind, failure.gate) == ("check", "merge") else []
    return Entry(kind="failed", text=failure.summary, items=where, evidence=failure.evidence)


def _changed(before: NodeState, after: NodeState) -> list[Finding]:
    """The findings that are new, or that stand otherwise than they did."""
    stood = {each.id: each.status for each in before.findings}
    return [each for each in after.findings if stood.get(each.id) != each.status]


def _of_requirements(acceptance: Acceptance) -> Iterator[Ruling]:
    for id, verdict in acceptance.verdicts.items():
        if verdict.status != "open":
            yield Ruling(
                id=id,
                text="The todo as a whole" if id == WHOLE_TODO else verdict.text,
                passed=verdict.status == "met",
                reason=("Not checked. " if verdict.status == "unchecked" else "") + verdict.reason,
                by="both" if verdict.check else "model",
            )


def _rulings(verdicts: Sequence[Verdict], criteria: Criteria) -> list[Ruling]:
    rulings = []
    for verdict in verdicts:
        ruling = Ruling(
            id=verdict.id, text=verdict.id, passed=verdict.passed, reason=verdict.reason
        )
        if verdict.id == TESTS_KEPT:
            ruling.text, ruling.by = _TESTS_KEPT, "model"
        elif criterion := criteria.get(verdict.id):
            ruling.text = (
                f"`{criterion.command}` passes" if verdict.id == VERIFY else criterion.text
            )
            if criterion.type != "programmatic":
                ruling.by = "person" if criterion.type == "human" else "model"
            elif verdict.by_judge:
                ruling.by = "both"
        rulings.append(ruling)
    return rulings
