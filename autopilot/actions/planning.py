"""From a todo, a goal or somebody else's proposal to a plan folder."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.actions.issue_progress import show_new_plan
from autopilot.actions.runs import start_for_hook
from autopilot.actions.wiring import connect, scratch_context
from autopilot.core.hooks import HookEvent
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.engine.context import open_context
from autopilot.engine.project import Project, open_project
from autopilot.hooks.events import graph_facts
from autopilot.hooks.model import BUILT_IN
from autopilot.hooks.report import overview_with_hooks
from autopilot.hooks.runner import HookRunner
from autopilot.hooks.warnings import hook_warnings
from autopilot.jobs.journal import OnEvent
from autopilot.jobs.spending import SpendingLog
from autopilot.plans.loading import read_plan_of
from autopilot.plans.planning.base_snapshot import snapshot_base
from autopilot.plans.planning.checks import check
from autopilot.plans.planning.planner import Planner, PlanResult, refuse_blockers
from autopilot.plans.planning.proposal import Proposal
from autopilot.plans.planning.request import PlanRequest, todo_request
from autopilot.plans.planning.retry import note_cost
from autopilot.plans.planning.writer import create_folder
from autopilot.runs.control import take_control
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.runs.run_spec import Origin
from autopilot.storage.state_paths import SETTINGS, RepoStateDir, folder_name


@dataclass(frozen=True)
class Written:
    run: RunRef
    notes: list[str]  # added dependencies and why, warnings, and what vetting found
    hooks: Sequence[str]  # how its `plan_written` hooks went, and showing it on its issue


@dataclass(frozen=True)
class Questions:
    questions: list[str]


@dataclass(frozen=True)
class NothingToDo:
    summary: str  # the planner's reason


async def plan_todo(
    checkout: Path,
    todo: Path,
    *,
    prs: int | None = None,
    note: str = "",
    origin: Origin | None = None,
) -> Written | Questions | NothingToDo:
    """Plans without asking. Raises BadInput, or Halt of kind `person` or `blocked`."""
    request = todo_request(checkout, todo, count=prs, note=note)
    return await accept_unseen(await propose(checkout, request, unattended=True, origin=origin))


async def accept_unseen(result: PlanResult) -> Written | Questions | NothingToDo:
    """Writes the plan, if the planner gave one. Raises Halt if it has a blocker."""
    if result.proposal.questions:
        return Questions(list(result.proposal.questions))
    if not result.draft:
        return NothingToDo(result.proposal.summary)
    refuse_blockers(result)
    return await write_plan(result)


async def propose(
    checkout: Path,
    request: PlanRequest,
    *,
    unattended: bool,
    on_event: OnEvent | None = None,
    origin: Origin | None = None,
) -> PlanResult:
    """Runs the planner, and writes nothing. Raises BadInput or Halt."""
    async with open_planner(checkout, request, on_event, origin) as planner:
        result = await planner.plan(request, unattended=unattended)
    return replace(result, account=_account(request))


async def propose_edited(
    checkout: Path, request: PlanRequest, proposal: Proposal, *, on_event: OnEvent | None = None
) -> PlanResult:
    """Checks and vets what a person has edited, and writes nothing. Raises BadInput or Halt."""
    async with open_planner(checkout, request, on_event) as planner:
        result = await planner.take_edited(request, proposal)
    return replace(result, account=_account(request))


def _account(request: PlanRequest) -> str:
    """Every round of planning for one todo is charged to it: those that failed or asked, too."""
    goal = request.design.goal if request.design else ""
    subject = request.issue or (request.title, request.todo, goal)
    return folder_name("planning", repr(subject))


@asynccontextmanager
async def open_planner(
    checkout: Path, request: PlanRequest, on_event: OnEvent | None, origin: Origin | None = None
) -> AsyncIterator[Planner]:
    project = await open_project(checkout, earlier=origin)
    snapshot, hooks = await snapshot_base(project), project.settings.hooks
    async with scratch_context(project, on_event, account=_account(request)) as ctx:
        for warning in project.warnings + hook_warnings(hooks, SETTINGS, checkout):
            ctx.journal.write("", "note", str(warning))
        if snapshot.stale:
            stale = f"{project.base_branch} could not be fetched, so its last known commit is used"
            ctx.journal.write("", "note", stale)
        try:
            yield Planner(ctx, snapshot)
        finally:
            note_cost(ctx)


def plans_of(home: RepoStateDir, source_todo: str) -> list[RunRef]:
    plans = ((run, read_plan_of(run).plan) for run in plan_runs(home))
    return [run for run, plan in plans if plan and plan.source_todo == source_todo]


async def save_proposal(
    checkout: Path, proposal: Proposal, *, source_todo: str | None = None
) -> Written:
    """Checks and saves a proposal made elsewhere; no agent runs. Raises BadInput."""
    if proposal.questions:
        raise BadInput("the proposal has open questions. Settle them, and send it without them")
    if source_todo:
        source_todo = todo_request(checkout, Path(source_todo)).source_todo
        if source_todo is None:
            raise BadInput(
                "the source todo is no file of the repository. Name one that is, or none"
            )
    snapshot = await snapshot_base(await open_project(checkout, runs_agents=False))
    draft = check(proposal, snapshot, source_todo=source_todo or None)
    return await write_plan(PlanResult(draft.proposal, draft))


async def write_plan(result: PlanResult, *, manual_merge: bool = False) -> Written:
    """Every plan that autopilot writes is written here."""
    draft = result.draft
    assert draft, "only a result with a draft can be accepted"
    key = create_folder(
        draft.proposal,
        draft.snapshot,
        draft.source_todo,
        manual_merge,
        notes=draft.plan.notes,
        findings=result.objections,
        kept=result.kept,
    )
    found = [f"Vetting: {finding}" for finding in result.findings or ()]
    run = draft.snapshot.target(key)
    if result.account:
        SpendingLog(run.home).transfer(result.account, run.folder.name)
    plan, project = replace(draft.plan, manual_merge=manual_merge), draft.snapshot.project
    told = []
    if (kept := result.kept) and kept.issue:
        plan = replace(plan, key=key, issue=kept.issue)
        told = await show_new_plan(project, run, plan, kept.text)
    return Written(
        run, result.notes + found, [*told, *await _fire_plan_written(run, plan, project)]
    )


async def _fire_plan_written(run: RunRef, plan: Plan, project: Project) -> Sequence[str]:
    """The plan stays written even if a hook fails."""
    if not (hooks := project.settings.hooks.get("plan_written")):
        return []
    # Planning needs no token, but a playbook may open a PR.
    offline = all(hook.run or hook.trigger in BUILT_IN for hook in hooks)
    try:
        async with connect(project, offline=offline) as (forge, runner):
            with take_control(run):
                async with open_context(project, forge, runner, run, run.folder.name) as ctx:
                    event = HookEvent(name="plan_written", facts=graph_facts(plan, {}))
                    await HookRunner(ctx, plan, start_for_hook).fire_alone(event)
    except (BadInput, Halt) as error:
        return [f"The plan_written hooks could not be run: {error}"]
    return overview_with_hooks(run).hook_lines
