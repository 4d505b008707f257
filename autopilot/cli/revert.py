"""The command `revert`."""

import asyncio

from autopilot.actions import reverting
from autopilot.actions.status import overview_of
from autopilot.cli.prompts import pick
from autopilot.cli.resolve import run_named
from autopilot.cli.run import load_and_run
from autopilot.cli.terminal import ExitStatus, is_interactive, say
from autopilot.cli.wizard import abortable, cancelled, needs_person
from autopilot.core.problems import InfrastructureError
from autopilot.core.stops import Halt
from autopilot.runs.report import report_lines
from autopilot.runs.run_spec import RunOptions


def revert(
    plan: str, id: str | None = None, /, *, yes: bool = False, no_merge: bool = False
) -> int:
    """Take back a merged PR and its dependants, or a whole plan, by one PR that passes the checks.

    Example: `autopilot revert export pr2`

    Args:
        plan: A plan folder, or a unique part of its name.
        id: The PR's id. Without it, all of the plan that has merged.
        yes: Do not ask first.
        no_merge: Stop when the revert's PR is ready, for you to merge.
    """
    target = run_named(plan)
    if not (run := reverting.unfinished_revert(target, id)):
        if reverting.reverted_already(target, id):
            say(f"That is reverted already. See: autopilot status {target.handle}")
            return ExitStatus.OK
        with abortable():
            proposed = asyncio.run(reverting.propose(target, id))
            say(*reverting.preview(proposed, no_merge=no_merge), "")
            if not (yes or is_interactive()):
                raise needs_person("There is no terminal to ask in; pass --yes to revert.")
            if not yes and pick("Revert that?", ("yes", "no"), "no") == "no":
                raise cancelled()
        try:
            run = asyncio.run(reverting.begin(proposed, no_merge=no_merge))
        except Halt as halt:
            raise InfrastructureError(str(halt)) from None
    status = load_and_run(run, run.resume_options.combined(RunOptions(no_merge=no_merge)))
    if status == ExitStatus.OK:
        say("", *report_lines(overview_of(target)))
    return status
