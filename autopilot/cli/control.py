"""retry, skip, cancel and clean."""

import asyncio

from autopilot.actions import runs
from autopilot.actions.clean import clean as clean_up
from autopilot.cli.resolve import here, target_named
from autopilot.cli.run import Flags, run_target
from autopilot.cli.terminal import ExitStatus, say
from autopilot.core.base import parse_duration
from autopilot.core.problems import BadInput
from autopilot.runs.control import Request
from autopilot.runs.report import Overview


def retry(plan: str, id: str, /, *, note: str = "", run: bool = False) -> int:
    """Reopen a PR and its skipped dependants, with your edits and fresh bounds.

    Example: `autopilot retry export pr2 --note "Use the csv module" --run`

    Parameters
    ----------
    plan
        A plan folder, or a unique part of its name.
    id
        The PR's id.
    note
        Guidance for the agents.
    run
        Run the plan now, unless it is running.
    """
    target = target_named(plan)
    say(asyncio.run(runs.steer(target, Request(action="retry", node=id, note=note))))
    if target.run.running:
        return ExitStatus.OK
    if run:
        last = target.run.flags  # a retry must not merge what the run would not have
        waves, stack, no_merge = (flag in last for flag in ("--waves", "--stack", "--no-merge"))
        return run_target(target, Flags(waves=waves, stack=stack, no_merge=no_merge))
    say(f"Carry on with: {Overview.of(target).carry_on}")
    return ExitStatus.OK


def skip(plan: str, id: str, /) -> None:
    """Leave out a PR and all that depend on it. Its work is kept.

    Example: `autopilot skip export pr3`

    Parameters
    ----------
    plan
        A plan folder, or a unique part of its name.
    id
        The PR's id.
    """
    say(asyncio.run(runs.steer(target_named(plan), Request(action="skip", node=id))))


def cancel(plan: str, /) -> None:
    """Stop a plan's agents and keep their edits. `resume` carries on from them.

    Example: `autopilot cancel export`

    Parameters
    ----------
    plan
        A plan folder, or a unique part of its name.
    """
    say(asyncio.run(runs.steer(target_named(plan), Request(action="cancel"))))


def clean(*, older_than: str = "0", worktrees: bool = False) -> None:
    """Remove the logs of finished runs and idle worktrees. Never removes unsaved work.

    Example: `autopilot clean --older-than 7d`

    Parameters
    ----------
    older_than
        Spare runs that ended less than this long ago.
    worktrees
        Also remove the worktrees of stopped PRs, if all their work is on a branch.
    """
    try:
        age = parse_duration(older_than)
    except ValueError as error:
        raise BadInput(f"--older-than: {error}") from None
    done = asyncio.run(clean_up(here().checkout, older_than=age, worktrees=worktrees))
    say(*done or ["Nothing to clean."])
