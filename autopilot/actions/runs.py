"""Running and steering a plan or a playbook."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.actions.wiring import open_outfit
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.engine.loop import Options
from autopilot.engine.project import Project, open_project
from autopilot.engine.run_state import Board
from autopilot.hooks.playbook_runs import started_by_hooks
from autopilot.hooks.warnings import hook_warnings
from autopilot.jobs.journal import Event
from autopilot.plans.runner import (
    BoardMaker,
    RunResult,
    plan_problems,
    read_target,
    run_plan,
    serve_requests,
)
from autopilot.playbooks import runs as playbook_runs
from autopilot.playbooks.as_plan import as_plan, playbook_warnings, resolve_executors
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import file_name, resolve_variables
from autopilot.playbooks.run_config import PlaybookRunConfig
from autopilot.runs.control import Control, Request, send, take_control
from autopilot.runs.identity import RunInfo, Target
from autopilot.scheduler.sleep_inhibitor import keeping_awake
from autopilot.storage.state_paths import SETTINGS


@dataclass(frozen=True)
class Loaded:
    """A plan that may be run."""

    target: Target
    plan: Plan
    project: Project
    warnings: list[Problem]
    setup: PlaybookRunConfig | None = None  # if it stands for a playbook

    @property
    def board(self) -> BoardMaker:
        return playbook_runs.board_for(self.setup) if self.setup else Board


async def load(target: Target, *, runs_agents: bool = True) -> Loaded:
    """Raises BadInput with the faults of plan, state, settings and repository together."""
    if target.playbook:
        return await _load_playbook_run(target, runs_agents)
    reading = read_target(target)
    problems, project = list(reading.problems), None
    try:
        target.saved_states()
    except BadInput as fault:
        problems += fault.problems
    try:
        project = await open_project(target.home.checkout, runs_agents=runs_agents)
        problems += project.warnings
    except BadInput as fault:
        problems += fault.problems
    if reading.plan and project:
        problems += plan_problems(reading.plan, project)
    if errors(problems) or not (reading.plan and project):
        raise BadInput(*problems)
    return Loaded(target, reading.plan, project, problems)


async def load_playbook(
    checkout: Path, path: Path, playbook: Playbook, given: Mapping[str, str]
) -> Loaded:
    """Its unfinished run with these variables, or else a new one. Raises BadInput."""
    variables = resolve_variables(playbook, given)
    setup = PlaybookRunConfig(
        playbook=playbook, file=file_name(path, checkout), variables=variables
    )
    project = await open_project(checkout)
    return _with_setup(await playbook_runs.run_for(project.repo, setup), setup, project, [])


async def _load_playbook_run(target: Target, runs_agents: bool) -> Loaded:
    """A half-made edit to the playbook must not keep anybody from steering its run."""
    saved = playbook_runs.saved_setup(target)
    setup, warnings = playbook_runs.refreshed(target, saved) if runs_agents else (saved, [])
    project = await open_project(target.home.checkout, runs_agents=runs_agents)
    return _with_setup(target, setup, project, warnings)


def _with_setup(
    target: Target, setup: PlaybookRunConfig, project: Project, warnings: list[Problem]
) -> Loaded:
    playbook, settings, checkout = setup.playbook, project.settings, project.repo.checkout
    warnings = [
        *warnings,
        *project.warnings,
        *playbook_warnings(playbook, setup.file or playbook.name, settings, checkout),
        *hook_warnings(settings.hooks, SETTINGS, checkout),
    ]
    setup = setup.model_copy(update={"playbook": resolve_executors(playbook, settings, checkout)})
    return Loaded(target, as_plan(target, setup), project, warnings, setup)


async def run(
    loaded: Loaded,
    options: Options,
    listener: Callable[[Event], None] | None = None,
    *,
    unattended: bool = False,
) -> RunResult:
    """Raises AlreadyRunning. An `unattended` run does not try a refused login again so soon."""
    target = loaded.target
    if loaded.setup and unattended and "--no-merge" in target.run.flags:
        options = replace(options, no_merge=True)  # a schedule has come upon somebody's run
    flags = {"--waves": options.waves, "--stack": options.stack, "--no-merge": options.no_merge}
    command = ["run", f"./{target.name}" if target.name.startswith("-") else target.name]
    command += [flag for flag, given in flags.items() if given]
    async with open_outfit(loaded.project, listener) as outfit:
        with take_control(target.run) as control, control.braking_on_signals(), keeping_awake():
            earlier = target.run.info()
            if unattended and earlier and earlier.ending == "unfinished":
                options = replace(options, until=earlier.until)  # a crash does not lift it
            info = RunInfo(target=target.name, command=command, until=options.until)
            if loaded.setup:
                playbook_runs.begin(target, loaded.setup, info)
            else:
                target.run.describe(info)
            if not unattended:
                clear_refused_logins()
            outfit = replace(outfit, no_merge=options.no_merge)
            ended = await run_plan(target, loaded.plan, outfit, control, options, loaded.board)
            await _pass_on_cancel(target, control)
            return ended


async def steer(target: Target, request: Request) -> str:
    """Whether or not the plan is running. Returns what to tell the user."""
    if request.action == "cancel" and not target.run.running and not target.run.info():
        return "It has not been started."

    async def serve_alone(control: Control) -> None:
        loaded = await load(target, runs_agents=False)
        async with open_outfit(loaded.project, offline=True) as outfit:
            await serve_requests(target, loaded.plan, outfit, control, loaded.board)
        await _pass_on_cancel(target, control)

    return await send(target.run, request, serve_alone)


async def _pass_on_cancel(target: Target, control: Control) -> None:
    """To the playbooks that its hooks started, which the daemon would otherwise carry on."""
    for summoned in started_by_hooks(target) if control.brake == "cancel" else ():
        await steer(summoned, Request(action="cancel"))
