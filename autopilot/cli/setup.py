"""init and doctor."""

import asyncio

from autopilot.actions.doctor import diagnose
from autopilot.actions.setup import write_settings
from autopilot.cli.resolve import here
from autopilot.cli.terminal import ExitStatus, say


def init() -> None:
    """Write autopilot.yaml from what the repository shows.

    Example: `autopilot init`
    """
    text = asyncio.run(write_settings(here().checkout))
    say("Wrote autopilot.yaml:", "", text, "Check it with `autopilot doctor`.")


def doctor() -> int:
    """Check git, the agents, the forge and `verify`.

    Example: `autopilot doctor`
    """

    async def print_findings() -> bool:
        ok = True
        async for finding in diagnose(here().checkout):
            mark = "✗" if not finding.ok else "!" if finding.warning else "✓"
            say(f"{mark} {finding.text}")
            ok &= finding.ok
        return ok

    return ExitStatus.OK if asyncio.run(print_findings()) else ExitStatus.BAD_INPUT
