"""The command `adopt`."""

import asyncio
import os

from autopilot.actions.adopting import adopt_pull
from autopilot.cli.resolve import here
from autopilot.cli.run import CommonFlags, run_loaded
from autopilot.cli.terminal import ExitStatus, say
from autopilot.core.problems import BadInput
from autopilot.runs.run_spec import RunOptions


def adopt(number: str, /, *, note: str = "", merge: bool = False, wait: bool = False) -> int:
    """Take somebody's open PR through conflicts, CI and review.

    It keeps their title, description and commits, and never force-pushes.

    Example: `autopilot adopt 12 --note "Rename the flag to --locale" --merge`

    Args:
        number: The PR's number on the forge.
        note: A change to make.
        merge: Merge it once it is ready. Otherwise that is left to you.
        wait: Wait for people too, instead of exiting with 3.
    """
    digits = number.removeprefix("#")
    if not (digits.isdecimal() and 0 < int(digits[:10]) < 10**9):
        raise BadInput(f"{number!r} is not a PR's number. Give one, as in `autopilot adopt 12`")
    home = here()
    os.chdir(home.checkout)  # we may be in a worktree that the run is about to reuse
    loaded = asyncio.run(adopt_pull(home, int(digits), note=note, merge=merge))
    if loaded.run.running:
        say(f"#{digits} is being worked on, and that run takes this up. See `autopilot status`")
        return ExitStatus.OK
    return run_loaded(loaded, RunOptions(), CommonFlags(wait=wait))
