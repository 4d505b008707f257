"""The command `demo`."""

import asyncio
import math
import os
import shlex
from pathlib import Path

from autopilot.actions.demo import TODO, build_demo, build_tutorial, path_with_python
from autopilot.actions.live_demo import BUDGET_USD
from autopilot.cli.live_demo import live_demo
from autopilot.cli.plan import plan
from autopilot.cli.plan_wizard import PlanFlags
from autopilot.cli.terminal import ExitStatus, say
from autopilot.core.problems import BadInput
from autopilot.runs.identity import plan_runs
from autopilot.storage.state_paths import RepoStateDir


def demo(
    folder: Path | None = None,
    /,
    *,
    tutorial: bool = False,
    live: bool = False,
    agent: str | None = None,
    budget: float | None = None,
    yes: bool = False,
) -> int:
    """Watch a todo become merged PRs in a scratch repository, with a scripted agent.

    Example: `autopilot demo`

    Args:
        folder: Where to build it: a new or empty folder. By default, a temporary one.
        tutorial: Only build the sample repository of docs/tutorial.md, and run nothing.
        live: Use your own agents instead, and show what each role could do. This spends money.
        agent: With --live, the agent for every role: one in autopilot.yaml, or a CLI's name.
        budget: With --live, the dollars that it may spend. By default, 3.
        yes: With --live, do not ask before spending them.
    """
    if tutorial and live:
        raise BadInput("--tutorial runs no agent, and --live runs yours. Give one of them")
    if not live and (agent or budget is not None):
        raise BadInput("--agent and --budget are for your own agents. Add --live")
    if budget is not None and not 0 < budget < math.inf:
        raise BadInput(f"--budget {budget:g} is no amount to spend. Give dollars, like --budget 5")
    if tutorial:
        return _tutorial(folder)
    return live_demo(folder, agent, budget or BUDGET_USD, yes=yes) if live else _scripted(folder)


def _tutorial(folder: Path | None) -> int:
    checkout = asyncio.run(build_tutorial(folder))
    say(
        f"The tutorial's sample repository is in {checkout}",
        "Its agent is scripted, so it needs no key and costs nothing. Go on with docs/tutorial.md:",
        f"  cd {shlex.quote(str(folder or checkout))}",
        "  autopilot init",
        "  python3 scripted/use.py    # or else your own agents would do the work",
    )
    return ExitStatus.OK


def _scripted(folder: Path | None) -> int:
    checkout = asyncio.run(build_demo(folder))
    os.chdir(checkout)
    os.environ["PATH"] = path_with_python()
    say(
        "The agent in this demo is scripted: it replays prepared edits, and no model is called.",
        "The git work, the tests, the gates and the merges are real. Watch for three mistakes:",
        "  pr1 fails a test, and is repaired.",
        "  pr2 has a bug, which review finds.",
        "  pr3 leaves out part of the todo. Acceptance finds that, and the planner adds pr4.",
        "",
        f"A small program that counts words is in {checkout}. Its todo:",
        "",
        *(f"  {line}".rstrip() for line in Path(TODO).read_text("utf-8").splitlines()),
        "",
        f"$ autopilot plan {TODO} --yes --now",
    )
    status = plan(Path(TODO), flags=PlanFlags(yes=True, now=True))
    if status == ExitStatus.OK:
        say(*_what_next(checkout))
    return status


def _what_next(checkout: Path) -> list[str]:
    [*_, target] = (t for t in plan_runs(RepoStateDir(checkout)) if t.path.exists())
    return [
        "",
        "That was a scripted agent. To look at what happened:",
        f"  cd {shlex.quote(str(checkout))}",
        "  git log --stat                        # one commit for each PR",
        "  python3 -m tally README.md --top 5    # the new feature",
        "  autopilot report top-words pr2        # one PR, step by step",
        "  autopilot logs top-words pr1          # the failing test, and its repair",
        "  autopilot logs top-words plan         # the check that failed at acceptance",
        f"  ls {target.name:<34} # the plan and its specs",
        "",
        "Next, in a repository of your own, with Claude Code, Codex or another agent installed:",
        "  autopilot init                        # writes autopilot.yaml",
        "  autopilot doctor                      # checks git, the agents and the forge",
        "  autopilot demo --live                 # this todo again, with your own agents",
        "  autopilot plan path/to/todo.md",
    ]
