"""Reads and checks all that a run needs, before anything is started or written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.hooks import Hooks
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.engine.project import Project, open_project
from autopilot.engine.workflow import Workflow
from autopilot.git.repository import Repository
from autopilot.hooks.warnings import hook_warnings
from autopilot.plans.loading import own_copy, plan_problems, read_plan_of
from autopilot.plans.reader import PLAN_FILE, read_plan
from autopilot.plans.workflow import PlanWorkflow
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.loading import reread, resolve_executors, run_for
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import file_name, resolve_variables
from autopilot.playbooks.workflow import PlaybookWorkflow
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions
from autopilot.runs.store import Store
from autopilot.storage.state_paths import SETTINGS


@dataclass(frozen=True)
class LoadedRun:
    run: RunRef
    definition: Plan | PlaybookRunConfig
    project: Project
    warnings: list[Problem]
    from_own_copy: bool = False

    def open(self, options: RunOptions) -> tuple[Workflow, Store]:
        """Its rules, and its saved state. Writes nothing."""
        run, store = self.run, Store(self.run)
        workflow: Workflow
        if isinstance(self.definition, Plan):
            workflow = PlanWorkflow(run, self.definition, self.project, store, options)
        else:
            assert isinstance(run, PlaybookRun)
            workflow = PlaybookWorkflow(run, self.definition, self.project, store)
        store.track(workflow.graph)
        return workflow, store


async def load(run: RunRef, *, runs_agents: bool = True) -> LoadedRun:
    """Raises BadInput with the errors of plan, state, settings and repository together."""
    if isinstance(run, PlaybookRun):
        return await _load_playbook(run, None, runs_agents)
    checkout, parsed, project = run.home.checkout, read_plan_of(run), None
    problems: list[Problem] = []
    with collecting(problems):
        run.saved_states()
    with collecting(problems):
        project = await open_project(checkout, runs_agents=runs_agents, earlier=run.spec())
        problems += project.warnings
    if from_copy := bool(project and _keeps_its_copy(run, project) and own_copy(run).exists()):
        theirs, parsed = parsed.plan, read_plan(own_copy(run), checkout)
        problems += [] if theirs == parsed.plan else [_not_taken_up(run.name)]
    plan, problems = parsed.plan, [*parsed.problems, *problems]
    if plan and project:
        problems += plan_problems(plan, project) + _hook_warnings(plan.hooks, PLAN_FILE, project)
    if errors(problems) or not (plan and project):
        raise BadInput(*problems)
    return LoadedRun(run, plan, project, problems, from_copy)


async def load_playbook(
    checkout: Path, path: Path, playbook: Playbook, given: Mapping[str, str]
) -> LoadedRun:
    """Its unfinished run with these variables, or else a new one. Raises BadInput."""
    variables = resolve_variables(playbook, given)
    config = PlaybookRunConfig(
        playbook=playbook, file=file_name(path, checkout), variables=variables
    )
    return await _load_playbook(await run_for(Repository(checkout), config), config, True)


async def _load_playbook(
    run: PlaybookRun, config: PlaybookRunConfig | None, runs_agents: bool
) -> LoadedRun:
    checkout, warnings = run.home.checkout, list[Problem]()
    project = await open_project(checkout, runs_agents=runs_agents, earlier=run.spec())
    if _keeps_its_copy(run, project) and run.config_file.exists():
        config = run.config()
        warnings = [_not_taken_up(config.file)] if config.file else []
    elif config is None:
        # A half-made edit to the playbook must not keep anybody from cancelling its run.
        config, warnings = reread(run) if runs_agents else (run.config(), [])
    file = config.file or config.playbook.name
    playbook, unknown = resolve_executors(config.playbook, file, project.settings, checkout)
    warnings += project.warnings + unknown + _hook_warnings(playbook.hooks, file, project)
    return LoadedRun(run, config.model_copy(update={"playbook": playbook}), project, warnings)


def _keeps_its_copy(run: RunRef, project: Project) -> bool:
    """Another branch may have an older plan or playbook, without its checks or its hold."""
    spec = run.spec()
    return project.on_another_branch and spec is not None and spec.ending != "done"


def _not_taken_up(file: str) -> Problem:
    message = "this run keeps its own copy: edits count only on its base, or where it began"
    return Problem(message, file, level="warning")


def _hook_warnings(own: Hooks, file: str, project: Project) -> list[Problem]:
    checkout, shared = project.repo.checkout, project.settings.hooks
    return hook_warnings(shared, SETTINGS, checkout) + hook_warnings(own, file, checkout)
