"""The function for each step. `core/lifecycle.py` decides which step comes next."""

from autopilot.core.lifecycle import Step
from autopilot.engine.workflow import StepFunction
from autopilot.pipeline import (
    check,
    edit,
    forge_queue,
    handoff,
    manual_worktree,
    merge,
    pr_status,
    prepare,
    publish,
    reconcile,
    regenerate,
    wait_for_ci,
)
from autopilot.pipeline.beside_agent import with_forge_update

STEPS: dict[str, StepFunction] = {
    Step.RECONCILE: reconcile.reconcile,
    Step.PREPARE: prepare.prepare,
    Step.CONFIRM: prepare.confirm,
    Step.VET: edit.vet,
    Step.IMPLEMENT: edit.edit,
    Step.REPAIR: with_forge_update(edit.edit),
    Step.QUESTION: handoff.ask,
    Step.COMMIT: edit.commit,
    Step.CHECK: check.check,
    Step.WITHDRAW: forge_queue.withdraw,
    Step.REVIEW: with_forge_update(check.review, publishes=True),
    Step.SIGN_OFF: check.sign_off,
    Step.PUBLISH: publish.publish,
    Step.UPDATE_STATUS: pr_status.update_pr_status,
    Step.RESTACK: publish.restack,
    Step.REGENERATE: regenerate.regenerate,
    Step.CI: wait_for_ci.wait_for_ci,
    Step.MERGE: merge.merge,
    Step.LEAVE_OPEN: merge.leave_open,
    Step.RECHECK: merge.recheck,
    Step.HAND_OVER: manual_worktree.hand_over,
    Step.TAKE_BACK: manual_worktree.take_back,
    Step.CLEAN_UP: manual_worktree.clean_up,
}
