"""run and resume."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from autopilot.actions import runs
from autopilot.actions.status import status_document
from autopilot.cli.graph import draw_plan, draw_playbook
from autopilot.cli.progress import showing_progress
from autopilot.cli.resolve import here, target_named
from autopilot.cli.terminal import ExitStatus, complain, say, say_json
from autopilot.core.problems import BadInput
from autopilot.engine.loop import Options
from autopilot.runs.control import AlreadyRunning
from autopilot.runs.identity import Ending, Target, unfinished_target
from autopilot.runs.report import Overview, report_lines
from autopilot.runs.store import load_state

EXIT_STATUSES: dict[Ending, ExitStatus] = {
    "done": ExitStatus.OK,
    "blocked": ExitStatus.BLOCKED,
    "parked": ExitStatus.NEEDS_PERSON,
    "cancelled": ExitStatus.INTERRUPTED,
    "unfinished": ExitStatus.INTERRUPTED,
}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CommonFlags:
    dry_run: bool = False
    "Show what would run, and write nothing."
    no_merge: bool = False
    "Stop each PR when it is ready, for you to merge."
    until: str | None = None
    "Stop the agents at this time, like 7am, and keep their edits."
    wait: bool = False
    "Wait for people too, instead of exiting with 3."
    json: bool = False
    "Print the final state.json, and progress on stderr."
    unattended: Annotated[bool, Parameter(show=False)] = False


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags(CommonFlags):
    waves: bool = False
    "Start each wave only when the one before it has finished."
    stack: bool = False
    "Start a PR on top of its dependency as soon as that is published."


def run(plan: str, /, *, flags: Flags | None = None) -> int:
    """Run a plan or a lone spec, or carry it on.

    Example: `autopilot run docs/loops/2026-03-29_export --stack`

    Parameters
    ----------
    plan
        A plan folder, a unique part of its name, or a spec.
    """
    return run_target(target_named(plan), flags or Flags())


def resume(plan: str | None = None, /, *, flags: Flags | None = None) -> int:
    """Carry on the unfinished plan.

    Example: `autopilot resume`

    Parameters
    ----------
    plan
        Needed only if several are unfinished.
    """
    name = plan or str(unfinished_target(here()).path)
    return run_target(target_named(name), flags or Flags())


def run_target(target: Target, flags: Flags) -> int:
    if flags.waves and flags.stack:
        raise BadInput("--waves and --stack are opposites. Give one of them")
    if target.playbook and (flags.waves or flags.stack):
        raise BadInput("--waves and --stack are for plans. Leave them out")
    return asyncio.run(load_and_run(lambda: runs.load(target), flags))


async def load_and_run(load: Callable[[], Awaitable[runs.Loaded]], flags: Flags) -> int:
    options = Options(flags.waves, flags.stack, flags.no_merge, flags.wait, _epoch(flags.until))
    loaded = await load()
    target = loaded.target
    complain(*map(str, loaded.warnings))
    if flags.dry_run:
        _show_dry_run(loaded, as_json=flags.json)
        return ExitStatus.OK
    try:
        with showing_progress(target, on_stderr=flags.json) as listener:
            ended = await runs.run(loaded, options, listener, unattended=flags.unattended)
    except AlreadyRunning:
        complain(f"{target.path.name} is already running. See `autopilot status`")
        return ExitStatus.ALREADY_RUNNING
    if flags.json:
        say_json(status_document(Overview(target, ended.state)))
    else:
        say("", *report_lines(Overview(target, ended.state)))
    if ended.ending == "cancelled" and options.until and time.time() >= options.until:
        (complain if flags.json else say)("It stopped because --until has come.")
        return ExitStatus.NEEDS_PERSON
    return EXIT_STATUSES[ended.ending]


def _epoch(when: str | None) -> float | None:
    if when is None:
        return None
    from autopilot.scheduler.time_parsing import parse_when

    return parse_when(when).timestamp()


def _show_dry_run(loaded: runs.Loaded, *, as_json: bool) -> None:
    state, project = load_state(loaded.target, loaded.plan), loaded.project
    if as_json:
        say_json(status_document(Overview(loaded.target, state)))
        return
    settings = project.settings
    word = Overview(loaded.target, state).word
    begun = [f"{id} is {word(r.status)}" for id, r in state.prs.items() if r.status != "pending"]
    goal = f"work on {loaded.target.branch}, from" if loaded.setup else "merge into"
    say(
        *(draw_playbook(loaded.setup.playbook) if loaded.setup else draw_plan(loaded.plan)),
        "",
        *(["So far: " + ", ".join(begun)] if begun else []),
        f"Would {goal} {project.base} on the {settings.forge.kind} forge, "
        f"{settings.max_parallel} jobs at a time, with {', '.join(settings.agents)}.",
        f"verify: {settings.verify or 'not set'}",
        "Dry run: nothing was started or written.",
    )
