"""`demo --live`: what it says before it spends money, and the table that it ends with."""

import asyncio
import os
import shlex
from pathlib import Path

from autopilot.actions.demo import path_with_python
from autopilot.actions.live_demo import LiveDemo, own_agents
from autopilot.actions.planning import write_plan
from autopilot.actions.role_results import TEST_RUNS, RoleResult, by_role
from autopilot.agents.accounts import billed_accounts
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.cli.graph import draw_plan
from autopilot.cli.progress import showing_spinner
from autopilot.cli.prompts import pick
from autopilot.cli.run import load_and_run
from autopilot.cli.terminal import Aborted, ExitStatus, is_interactive, say, say_stderr
from autopilot.cli.wizard import abortable, cancelled
from autopilot.core.cost import total
from autopilot.core.problems import BadInput
from autopilot.core.settings import Settings
from autopilot.core.text import listed, one_line
from autopilot.git.locate import find_checkout
from autopilot.plans.planning.planner import refuse_blockers
from autopilot.runs.identity import plan_runs
from autopilot.runs.run_spec import RunOptions
from autopilot.storage.state_paths import RepoStateDir

_HEADINGS = ("Role", "Agent", "Edit", "Run tests", "Answer", "Cost")


def live_demo(folder: Path | None, agent: str | None, budget_usd: float, *, yes: bool) -> int:
    own = _own_folder()
    settings = own_agents(own, agent)
    _warn(settings, own, budget_usd)
    with abortable():
        if not yes and is_interactive() and pick("Go on?", ("yes", "no")) == "no":
            raise cancelled()
    demo = asyncio.run(LiveDemo.build(folder, settings, budget_usd))
    os.chdir(demo.checkout)
    os.environ["PATH"] = path_with_python()
    os.environ["AUTOPILOT_DEMO_RECORD"] = str(demo.checkout / TEST_RUNS)
    say("", f"A small program that counts words, and its todo, are in {demo.checkout}")
    try:
        status = _plan_and_run(demo)
    except Aborted as aborted:
        say(*aborted.args)
        status = aborted.status
    except BadInput as error:  # the planner's, not the user's
        say_stderr(*error.problems)
        status = ExitStatus.BLOCKED
    rows = by_role(asyncio.run(demo.jobs()), settings)
    if plan_runs(RepoStateDir(demo.checkout)):
        say("", f"To see more: cd {shlex.quote(str(demo.checkout))}; autopilot report")
    say("", *_remarks(rows), *_table(rows))
    return status or (ExitStatus.BLOCKED if any(row.failed for row in rows) else ExitStatus.OK)


def _own_folder() -> Path:
    try:
        return find_checkout(Path.cwd())
    except BadInput:  # the demo needs no repository of the user's
        return Path.cwd()


def _warn(settings: Settings, checkout: Path, budget_usd: float) -> None:
    accounts = asyncio.run(billed_accounts(settings, checkout, os.environ))
    say(
        "This demo runs your own agents, so it spends money or a subscription's allowance.",
        *(f"  {name}: {one_line(account.text, 400)}" for name, account in accounts.items()),
        f"It stops at ${budget_usd:.2f}, as far as the agents report their cost.",
        "Expect six jobs, if nothing needs a repair. None may run for more than ten minutes.",
    )


def _plan_and_run(demo: LiveDemo) -> int:
    clear_refused_logins()
    with abortable(), showing_spinner() as on_event:
        result = asyncio.run(demo.plan(on_event))
    if not result.draft or result.proposal.questions:
        said = " ".join(result.proposal.questions) or result.proposal.summary
        raise BadInput(f"the planner gave no plan to run. It said: {one_line(said, 600)}")
    say("", *draw_plan(result.draft.plan))
    refuse_blockers(result)
    return load_and_run(asyncio.run(write_plan(result)).run, RunOptions())


def _remarks(rows: list[RoleResult]) -> list[str]:
    lines = []
    for row in rows:
        who = f"{row.role} ({row.agent})"
        if row.answer == "no":
            lines.append(f"{who} did not answer: {row.jobs[-1].failure}")
        elif row.tests == "not seen":
            lines.append(f"{who} was asked to run the tests. It chose not to, or its commands fail")
        if row.denied:
            lines.append(f"{who} was denied: {listed(row.denied, 3)}")
    return [*lines, ""] if lines else []


def _table(rows: list[RoleResult]) -> list[str]:
    cells = [
        _HEADINGS,
        *(
            (r.role, r.agent, r.edit, r.tests, r.answer, r.cost.figure if r.jobs else "not called")
            for r in rows
        ),
        ("Total", "", "", "", "", total(row.cost for row in rows).figure),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
