"""skills install and skills check. Neither needs the `mcp` extra."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

from cyclopts import App

from autopilot.cli.resolve import here
from autopilot.cli.terminal import ExitStatus, say, say_stderr
from autopilot.core.problems import errors
from autopilot.core.text import counted
from autopilot.mcp.catalog import TOOLS
from autopilot.skills.check import check_skills
from autopilot.skills.install import Host, install_skills, skills_folder
from autopilot.skills.router import ROUTER
from autopilot.skills.triggers import rate
from autopilot.storage.state_paths import shipped

app = App(name="skills", help="Install or check the skills that teach an agent to use autopilot.")


@app.command
def install(*, host: Host | None = None, project: bool = False) -> None:
    """Put autopilot's skills where Claude Code and Codex look. Never replaces one of yours.

    Example: `autopilot skills install --host claude`

    Args:
        host: Only for this agent.
        project: Into this repository, instead of your home folder.
    """
    from autopilot.engine.project import missing_extra

    hosts: tuple[Host, ...] = (host,) if host else get_args(Host)
    checkout = here().checkout if project else None
    for folder in (skills_folder(each, checkout) for each in hosts):
        outcomes = install_skills(folder)
        tally = ", ".join(f"{n} {outcome}" for outcome, n in Counter(outcomes.values()).items())
        say(f"{folder}: {tally}")
        for name in (name for name, outcome in outcomes.items() if outcome == "kept"):
            say(f"  {name} is yours, or you edited it. To replace it, move it and install again")
    # An agent may not have our virtual environment on its PATH; -P keeps the repository off ours.
    server = shlex.join([sys.executable, "-P", "-m", "autopilot", "mcp"])
    scope = {"claude": "" if project else " --scope user", "codex": ""}
    say("", "The skills call autopilot's MCP server. Register it once:")
    say(*(f"  {each} mcp add{scope[each]} autopilot -- {server}" for each in hosts))
    if error := missing_extra("mcp", "mcp"):
        say_stderr(f"warning: the server cannot start yet: {error}")


@app.command
def check(folder: Path | None = None, /, *, strict: bool = False, freeze: bool = False) -> int:
    """Check skills against the Agent Skills standard.

    Example: `autopilot skills check references/skills --strict`

    Args:
        folder: A skill's folder, or a folder of them. Default: autopilot's own.
        strict: Also check triggers, sections, tool names and the routing baseline.
        freeze: As --strict, but write today's routing pass rates as the baseline.
    """
    report = check_skills(
        folder or shipped("references/skills"), TOOLS, strict=strict, freeze=freeze
    )
    say_stderr(*report.problems)
    if errors(report.problems):
        return ExitStatus.BAD_INPUT
    say(f"{counted(len(report.skills), 'skill')} checked, with no errors.")
    if results := [result for each in report.results.values() for result in each]:
        positive, negative = rate(results, "positive"), rate(results, "negative")
        say(f"The lexical router {ROUTER} passes {positive} positive, {negative} negative cases.")
    if freeze:
        say("These rates are now the baseline.")
    return ExitStatus.OK
