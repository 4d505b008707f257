"""What is a person's to decide. No tool approves, and these refuse the ways round an approval."""

import shlex

from autopilot.actions.schedules import list_schedules
from autopilot.core.problems import BadInput
from autopilot.mcp.flags import NO_MERGE
from autopilot.plans.reader import PLAN_FILE
from autopilot.runs.identity import Target


def refuse_retry_of_parked(target: Target, id: str) -> None:
    """Approving a notice means "try again", so a retry would answer it."""
    record = target.latest_state().prs.get(id)
    if record and record.parked:
        raise BadInput(
            f"{id} waits for a person, and no tool answers for them. "
            f"Ask the user to look at `autopilot inbox`, which says: {record.error}"
        )


def refuse_lifting_hold(target: Target, flags: list[str]) -> None:
    """Dropping the flag would approve every merge that is still to come."""
    if NO_MERGE in target.run.flags and NO_MERGE not in flags:
        raise BadInput(
            f"{target.path.name} was last run with {NO_MERGE}, so merging is a person's decision. "
            f"Leave no_merge out, or ask the user to run `autopilot run {shlex.quote(target.name)}`"
        )


def refuse_holding_scheduled(target: Target) -> None:
    for schedule in list_schedules(target.home):
        if schedule.target == target.name:
            raise BadInput(
                f"the schedule {schedule.id} would run {target.path.name} without {NO_MERGE}, and "
                "merge what is held. Remove it with autopilot_schedule first"
            )


def refuse_scheduling_held(target: Target) -> None:
    if NO_MERGE in target.run.flags:
        raise BadInput(
            f"{target.path.name} was last run with {NO_MERGE}, and a scheduled run would merge it. "
            "Carry it on with autopilot_start, or ask the user to schedule it"
        )


def refuse_spec_of_a_plan(target: Target) -> None:
    for folder in target.path.parents if target.lone_spec else ():
        if folder.is_relative_to(target.home.checkout) and (folder / PLAN_FILE).exists():
            raise BadInput(
                f"{target.path.name} belongs to a plan, and alone it would run without that plan's "
                f"approvals and dependencies. Name {folder.name} instead"
            )
