"""Refuses the calls that would bypass an approval, which only a person may give."""

import shlex

from autopilot.core.problems import BadInput
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions


def refuse_retry_of_parked(target: RunRef, id: str) -> None:
    """Approving a notice means "try again", so a retry would answer it."""
    record = target.latest_state().prs.get(id)
    if record and record.parked:
        raise BadInput(
            f"{id} waits for a person, and no tool answers for them. "
            f"Ask the user to look at `autopilot inbox`, which says: {record.error}"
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
