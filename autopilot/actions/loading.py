"""Reads and checks all that a run needs, before anything is started or written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.core.hooks import Hooks
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.engine.project import Project, open_project
from autopilot.engine.workflow import Workflow
from autopilot.git.repository import Repository
from autopilot.hooks.warnings import hook_warnings
from autopilot.plans.loading import plan_problems, read_plan_of
from autopilot.plans.reader import PLAN_FILE
from autopilot.plans.workflow import PlanWorkflow
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.loading import reread, resolve_executors, run_for
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import file_name, resolve_variables
from autopilot.playbooks.workflow import PlaybookWorkflow
from autopilot.runs.identity import RunRef
from autopilot.runs.spec import RunOptions
from autopilot.runs.store import Store
from autopilot.storage.state_paths import SETTINGS


@dataclass(frozen=True)
class LoadedRun:
    run: RunRef
    definition: Plan | PlaybookRunConfig
    project: Project
    warnings: list[Problem]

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
        # A half-made edit to the playbook must not keep anybody from cancelling its run.
        config, warnings = reread(run) if runs_agents else (run.config(), [])
        return await _load_playbook(run, config, warnings, runs_agents)
    parsed, spec = read_plan_of(run), run.spec()
    plan, problems, project = parsed.plan, list(parsed.problems), None
    with collecting(problems):
        run.saved_states()
    with collecting(problems):
        project = await open_project(run.home.checkout, runs_agents=runs_agents, earlier=spec)
        problems += project.warnings
    if plan and project:
        problems += plan_problems(plan, project) + _hook_warnings(plan.hooks, PLAN_FILE, project)
    if errors(problems) or not (plan and project):
        raise BadInput(*problems)
    if spec and spec.manual_merge and project.on_another_branch:  # its plan.yaml may be older
        plan = replace(plan, manual_merge=True)
    return LoadedRun(run, plan, project, problems)


async def load_playbook(
    checkout: Path, path: Path, playbook: Playbook, given: Mapping[str, str]
) -> LoadedRun:
    """Its unfinished run with these variables, or else a new one. Raises BadInput."""
    variables = resolve_variables(playbook, given)
    config = PlaybookRunConfig(
        playbook=playbook, file=file_name(path, checkout), variables=variables
    )
    return await _load_playbook(await run_for(Repository(checkout), config), config, [], True)


async def _load_playbook(
    run: PlaybookRun, config: PlaybookRunConfig, warnings: list[Problem], runs_agents: bool
) -> LoadedRun:
    checkout, file = run.home.checkout, config.file or config.playbook.name
    project = await open_project(checkout, runs_agents=runs_agents, earlier=run.spec())
    playbook, unknown = resolve_executors(config.playbook, file, project.settings, checkout)
    warnings = warnings + project.warnings + unknown + _hook_warnings(playbook.hooks, file, project)
    return LoadedRun(run, config.model_copy(update={"playbook": playbook}), project, warnings)


def _hook_warnings(own: Hooks, file: str, project: Project) -> list[Problem]:
    checkout, shared = project.repo.checkout, project.settings.hooks
    return hook_warnings(shared, SETTINGS, checkout) + hook_warnings(own, file, checkout)
