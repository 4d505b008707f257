"""Refuses the calls that would bypass an approval, which only a person may give."""

import shlex

from autopilot.actions.amending import AmendResult
from autopilot.core.plan import PLAN_NODE
from autopilot.core.problems import BadInput
from autopilot.core.state import State
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions


def refuse_retry_of_parked(target: RunRef, id: str) -> None:
    """Approving a notice means "try again", so a retry would answer it."""
    state = target.latest_state()
    round = state.plan and state.plan.amending
    # Retrying a PR that waits for an amendment ends the round, and with it the round's question.
    if waiting := _waiting(state, [id, PLAN_NODE] if round and id in round.prs else [id]):
        raise BadInput(waiting)


def refuse_amending_parked(target: RunRef, ids: list[str], command: str) -> None:
    """An amendment reopens the PRs that it changes and the plan's own node, as a retry does."""
    if waiting := _waiting(target.latest_state(), [*ids, PLAN_NODE]):
        raise BadInput(waiting, f"nothing was changed. To amend it now, the user types: {command}")


def refuse_what_needs_a_person(result: AmendResult, command: str) -> None:
    if result.question:
        raise BadInput(
            f"the planner asks: {result.question}",
            "nothing was changed. Put that to the user, and never answer for them. Then call "
            f"again with their answer added to `note`, or they type: {command}",
        )
    if reasons := result.reasons_to_ask:
        raise BadInput(
            f"nothing was changed, since only a person may agree to this. They type: {command}",
            *reasons,
        )


def refuse_lifting_hold(target: RunRef, options: RunOptions) -> None:
    """Dropping the hold would approve every merge that is still to come."""
    if target.resume_options.no_merge and not options.no_merge:
        command = shlex.join(["autopilot", *target.arguments(options)])
        raise BadInput(
            f"{target.path.name} was last run with --no-merge, so merging is a person's decision. "
            f"Leave no_merge out, or ask the user to run `{command}`"
        )


def refuse_spec_of_a_plan(target: RunRef) -> None:
    if folder := target.enclosing_plan:
        raise BadInput(
            f"{target.path.name} belongs to a plan, and alone it would run without that plan's "
            f"approvals and dependencies. Name {folder.name} instead"
        )


def _waiting(state: State, ids: list[str]) -> str | None:
    for id in ids:
        if (record := state.nodes.get(id)) and record.parked:
            return (
                f"{id} waits for a person, and no tool answers for them. "
                f"Ask the user to look at `autopilot inbox`, which says: {record.error}"
            )
    return None
