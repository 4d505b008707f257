"""Reads and checks all that a run needs, before anything is started."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.core.hooks import Hooks
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.core.spec_identity import reused_ids
from autopilot.core.state import State
from autopilot.core.state_merge import merge_states
from autopilot.engine.project import Project, open_project
from autopilot.engine.workflow import Workflow
from autopilot.git.repository import Repository
from autopilot.git.worktrees import export
from autopilot.hooks.warnings import hook_warnings
from autopilot.plans.folder import PlanFolder, files_of
from autopilot.plans.loading import is_in_a_held_plan, plan_problems, read_plan_of
from autopilot.plans.reader import PLAN_FILE
from autopilot.plans.workflow import PlanWorkflow
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.loading import reread, resolve_executors, run_for
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import file_name, resolve_variables
from autopilot.playbooks.workflow import PlaybookWorkflow
from autopilot.runs.identity import RunRef
from autopilot.runs.origin import differs_from, scheduled_origin
from autopilot.runs.run_spec import Origin, RunOptions
from autopilot.runs.store import Store
from autopilot.storage.state_paths import SETTINGS

_OUTDATED = (
    "this run keeps its own copy: the file is missing or as git has put it back, which is no edit"
)


@dataclass(frozen=True)
class LoadedRun:
    run: RunRef
    definition: Plan | PlaybookRunConfig
    project: Project
    warnings: list[Problem]
    from_own_copy: bool = False

    def as_it_last_ran(self) -> "LoadedRun":
        """The engine starts from that plan, and takes the edits since as it would during a run."""
        if not isinstance(self.definition, Plan):
            return self
        return replace(
            self, definition=PlanFolder(self.run, self.project).in_force(self.definition)
        )

    def open(self, options: RunOptions) -> tuple[Workflow, Store]:
        """Its rules, and its saved state. Writes nothing."""
        run, store = self.run, Store(self.run)
        workflow: Workflow
        if isinstance(self.definition, Plan) and run.is_revert:
            from autopilot.actions.reverting import tell_plan  # which loads that plan in turn
            from autopilot.plans.revert.workflow import RevertWorkflow

            workflow = RevertWorkflow(run, self.definition, self.project, store, options, tell_plan)
        elif isinstance(self.definition, Plan):
            workflow = PlanWorkflow(run, self.definition, self.project, store, options)
        else:
            assert isinstance(run, PlaybookRun)
            workflow = PlaybookWorkflow(run, self.definition, self.project, store)
        store.track(workflow.graph)
        return workflow, store


async def load(
    run: RunRef, *, runs_agents: bool = True, scheduled_on: str | None = None
) -> LoadedRun:
    """Raises BadInput with the errors of plan, state, settings and repository together."""
    if isinstance(run, PlaybookRun):
        return await _load_playbook(run, None, run.spec(), runs_agents)
    parsed, project, problems = read_plan_of(run), None, list[Problem]()
    state = State()
    with collecting(problems):
        state = merge_states(*run.saved_states()[:2])
    with collecting(problems):
        earlier = await _origin_of_plan(run, parsed.plan, scheduled_on)
        project = await open_project(run.home.checkout, runs_agents=runs_agents, earlier=earlier)
        problems += project.warnings
    from_copy = bool(project and await _is_of_another_branch(project, run.name))
    if from_copy or not (runs_agents or run.path.exists()):  # a deleted spec can be cancelled
        theirs, parsed = parsed.plan, read_plan_of(run, from_own_copy=True)
        problems += [] if theirs == parsed.plan else [_not_taken_up(run.name)]
    elif project:
        folder = PlanFolder(run, project)
        files, kept = await folder.current(running=False)
        if kept:
            parsed = folder.parse(files)
            names = files_of(parsed.plan).intersection(kept) if parsed.plan else kept
            problems += [Problem(_OUTDATED, name, level="warning") for name in sorted(names)]
    # The spec of a revert names no files or criteria, and is not the user's to improve.
    of_plan = errors(parsed.problems) if run.is_revert else parsed.problems
    plan, problems = parsed.plan, [*of_plan, *problems]
    if plan and project:
        project = replace(project, base_branch=plan.adoption.target) if plan.adoption else project
        problems += plan_problems(plan, project) + _hook_warnings(plan.hooks, PLAN_FILE, project)
        if runs_agents:
            before = PlanFolder(run, project).in_force(plan)
            problems += reused_ids(plan, before, state.prs, lone=run.lone_spec)
    if errors(problems) or not (plan and project):
        raise BadInput(*problems)
    if runs_agents and is_in_a_held_plan(run, from_own_copy=from_copy):
        plan = replace(plan, manual_merge=True)
    return LoadedRun(run, plan, project, problems, from_copy)


async def _origin_of_plan(
    run: RunRef, plan: Plan | None, scheduled_on: str | None
) -> Origin | None:
    """The stored one, unless the run begins now. One that is done begins again for new work."""
    spec, repo = run.spec(), Repository(run.home.checkout)
    if spec and spec.ending != "done":
        return spec
    if not scheduled_on:
        has_new_work = spec and plan and plan.prs.keys() - run.latest_state().prs.keys()
        return None if has_new_work else spec
    origin = await scheduled_origin(repo, scheduled_on)
    if origin and await differs_from(repo, origin, run.name):
        await export(repo, f"refs/heads/{scheduled_on}", run.name, run.own_copy)
        if not run.own_copy.exists():
            raise BadInput(f"{run.name} is not on {scheduled_on}, where it was scheduled")
    return origin


async def load_playbook(
    checkout: Path,
    path: Path,
    playbook: Playbook,
    given: Mapping[str, str],
    *,
    scheduled_on: str | None = None,
) -> LoadedRun:
    """The unfinished run with these variables, or else a new one."""
    repo, variables = Repository(checkout), resolve_variables(playbook, given)
    config = PlaybookRunConfig(
        playbook=playbook, file=file_name(path, checkout), variables=variables
    )
    run = await run_for(repo, config)
    earlier = run.spec() or await scheduled_origin(repo, scheduled_on)
    return await _load_playbook(run, config, earlier, True)


async def _load_playbook(
    run: PlaybookRun, config: PlaybookRunConfig | None, earlier: Origin | None, runs_agents: bool
) -> LoadedRun:
    checkout, warnings = run.home.checkout, list[Problem]()
    project = await open_project(checkout, runs_agents=runs_agents, earlier=earlier)
    kept = run.config() if project.on_another_branch and run.config_file.exists() else None
    if kept and kept.file and await _is_of_another_branch(project, kept.file):
        config, warnings = kept, [_not_taken_up(kept.file)]
    elif config is None:
        # A half-made edit to the playbook must not keep anybody from cancelling its run.
        config, warnings = reread(run) if runs_agents else (run.config(), [])
    file = config.file or config.playbook.name
    playbook, unknown = resolve_executors(config.playbook, file, project.settings, checkout)
    warnings += project.warnings + unknown + _hook_warnings(playbook.hooks, file, project)
    return LoadedRun(run, config.model_copy(update={"playbook": playbook}), project, warnings)


async def _is_of_another_branch(project: Project, path: str) -> bool:
    if not project.on_another_branch:
        return False
    repo = project.repo
    return not (repo.checkout / path).exists() or await differs_from(repo, project.origin, path)


def _not_taken_up(file: str) -> Problem:
    message = "this run keeps its own copy: edits count only on its base, or where it began"
    return Problem(message, file, level="warning")


def _hook_warnings(own: Hooks, file: str, project: Project) -> list[Problem]:
    checkout, shared = project.repo.checkout, project.settings.hooks
    return hook_warnings(shared, SETTINGS, checkout) + hook_warnings(own, file, checkout)
