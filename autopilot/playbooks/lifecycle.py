"""A task's lifecycle: which step comes next, and what a failure does to it."""

from collections.abc import Sequence
from enum import StrEnum

from autopilot.core import lifecycle, transitions
from autopilot.core import outcomes as o
from autopilot.core.criteria import Criterion
from autopilot.core.lifecycle import Policy, Step
from autopilot.core.scheduling import Records
from autopilot.core.state import Failure, NodeState
from autopilot.playbooks.model import CREATE_PR, Task


class TaskStep(StrEnum):
    START = "start"
    WORK = "work"
    ASK = "ask"
    VERIFY = "verify"
    APPROVE = "approve"
    KEEP = "keep"  # puts its work on the run's branch


def next_step(
    record: NodeState, task: Task, criteria: Sequence[Criterion], policy: Policy
) -> str | None:
    """A `create-pr` task, once started, is a PR like any other."""
    pr_step = lifecycle.next_step(record, policy)
    if pr_step == Step.PREPARE:
        return TaskStep.START
    if task.run_by == CREATE_PR:
        return pr_step
    if record.status == "merged":
        return None
    if record.finished:
        return pr_step if (record.patch or record.draft) and not record.excused else None
    if record.stop or pr_step in (Step.QUESTION, Step.TAKE_BACK, Step.COMMIT):
        return pr_step
    if record.failure or record.rework or not record.implemented:
        return TaskStep.ASK if task.run_by == "human" else TaskStep.WORK
    if record.to_regenerate:
        return Step.REGENERATE
    if record.evidence.checked != record.head:
        return TaskStep.VERIFY
    needs_approval = any(c.type == "human" for c in unmet(criteria, record))
    return TaskStep.APPROVE if needs_approval else TaskStep.KEEP


def unmet(criteria: Sequence[Criterion], record: NodeState) -> list[Criterion]:
    """A judge's or a person's pass holds until the patch changes. Commands run on every commit."""
    passed = {verdict.id for verdict in record.verdicts if verdict.passed}
    return [c for c in criteria if c.type == "programmatic" or c.id not in passed]


def apply(
    records: Records, outcomes: Sequence[o.Outcome], task: Task, policy: Policy, now: float
) -> NodeState:
    """As for a PR, except that `on_failure` is applied before the task is blocked."""
    record = records[task.name]
    after = transitions.apply(record, outcomes, policy, now)
    if any(isinstance(outcome, o.Reopened) for outcome in outcomes):
        return _reset(after, record, task)
    if after.status != "blocked" or record.status == "blocked":
        return after
    if task.on_failure == "retry" and not after.retried:
        again = _reset(transitions.apply(after, [o.Reopened()], policy, now), after, task)
        again.retried = True
        if again.head and task.run_by != CREATE_PR:  # it has not stopped, so it is not queued
            again.status, again.reopened = "implementing", False
        return again
    if task.on_failure == "skip":
        return transitions.apply(after, [o.Skipped(why=after.error)], policy, now)
    if task.fallback and _is_used_up(task.fallback, records):
        after.error = f"{after.error}. Its fallback, {task.fallback}, has been used already"
    elif task.fallback:
        why = f"{task.fallback} runs in its place, since it failed: {after.error}"
        after = transitions.apply(after, [o.Skipped(why=why, excused=True)], policy, now)
        after.replaced_by = task.fallback
    return after


def _is_used_up(fallback: str, records: Records) -> bool:
    """A fallback runs once, and its work on one failure does not fix another."""
    taken = any(record.replaced_by == fallback for record in records.values())
    return taken or records[fallback].status == "merged"


def _reset(record: NodeState, ended: NodeState, task: Task) -> NodeState:
    """For another try, told what failed: from its edits, or with none from the run's branch."""
    if record.status == "merged" or task.run_by == CREATE_PR:
        return record
    record.implemented = False
    if ended.error and ended.finished and not ended.skipped_for:
        outputs = [verdict.output for verdict in ended.verdicts if verdict.output]
        evidence = ended.failure.evidence if ended.failure else "\n".join(outputs)
        kind = ended.failure.kind if ended.failure else "check"
        record.failure = Failure(kind=kind, summary=ended.error, evidence=evidence)
    if not (record.patch or record.draft or record.worktree):
        record.base = record.head = None
    return record
