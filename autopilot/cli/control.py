"""retry, skip, cancel and clean."""

import asyncio

from autopilot.actions import reverting, runs
from autopilot.actions.clean import clean as clean_up
from autopilot.cli.resolve import here, read_duration, run_named
from autopilot.cli.run import load_and_run
from autopilot.cli.terminal import ExitStatus, say
from autopilot.runs.control import Request


def retry(plan: str, id: str | None = None, /, *, note: str = "", run: bool = False) -> int:
    """Reopen a PR and its skipped dependants, with your edits and its limits reset.

    Example: `autopilot retry export pr2 --note "Use the csv module" --run`

    Args:
        plan: A plan folder, or a unique part of its name.
        id: The PR's id. Leave it out to have all that was reverted done again.
        note: Guidance for the agents.
        run: Run the plan now, unless it is running.
    """
    target = run_named(plan)
    for node in [id] if id else reverting.reverted_first(target):
        say(asyncio.run(runs.send_request(target, Request(action="retry", node=node, note=note))))
    if target.running:
        return ExitStatus.OK
    if run:
        return load_and_run(target, target.resume_options)
    say(f"Resume with: {target.resume_command}")
    return ExitStatus.OK


def skip(plan: str, id: str, /) -> None:
    """Leave out a PR and all that depend on it. Its work is kept.

    Example: `autopilot skip export pr3`

    Args:
        plan: A plan folder, or a unique part of its name.
        id: The PR's id.
    """
    say(asyncio.run(reverting.skip(run_named(plan), id)))


def cancel(plan: str, /) -> None:
    """Stop a plan's agents and keep their edits. `resume` continues from them.

    Example: `autopilot cancel export`

    Args:
        plan: A plan folder, or a unique part of its name.
    """
    say(asyncio.run(runs.send_request(run_named(plan), Request(action="cancel"))))


def clean(*, older_than: str = "0", worktrees: bool = False) -> None:
    """Remove the logs of finished runs and idle worktrees. Never removes unsaved work.

    Example: `autopilot clean --older-than 7d`

    Args:
        older_than: Keep runs that ended less than this long ago.
        worktrees: Also remove the worktrees of stopped PRs, if all their work is on a branch.
    """
    age = read_duration("--older-than", older_than)
    done = asyncio.run(clean_up(here().checkout, older_than=age, worktrees=worktrees))
    say(*done or ["Nothing to clean."])
