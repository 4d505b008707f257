"""From a todo, a goal or somebody else's proposal to a plan folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from autopilot.actions.wiring import open_outfit
from autopilot.core.cost import Cost
from autopilot.core.hooks import BUILT_IN
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.engine.context import scratch_workshop
from autopilot.engine.project import Project, open_project
from autopilot.hooks.listener import plan_written
from autopilot.jobs.journal import Event
from autopilot.plans.planning.checks import check
from autopilot.plans.planning.planner import Planner, PlanResult, refuse_blockers
from autopilot.plans.planning.proposal import Proposal
from autopilot.plans.planning.repo_snapshot import snapshot_base
from autopilot.plans.planning.request import PlanRequest, todo_request
from autopilot.plans.planning.retry import NODE
from autopilot.plans.planning.writer import create_folder
from autopilot.plans.runner import read_target
from autopilot.runs.control import take_control
from autopilot.runs.identity import Target, all_targets
from autopilot.runs.report import Overview, hook_lines
from autopilot.storage.state_paths import RepoStateDir


@dataclass(frozen=True)
class Written:
    target: Target
    notes: list[str]  # what was put in order and why, warnings, and what vetting found
    hooks: list[str]  # how its `plan_written` hooks went


@dataclass(frozen=True)
class Questions:
    questions: list[str]


@dataclass(frozen=True)
class NothingToDo:
    summary: str  # the planner's reason


async def plan_todo(
    checkout: Path, todo: Path, *, prs: int | None = None, note: str = ""
) -> Written | Questions | NothingToDo:
    """With nobody to ask. Raises BadInput, or Halt of class `person` or `blocked`."""
    request = todo_request(checkout, todo, count=prs, note=note)
    offer = await propose(checkout, request, unattended=True)
    if offer.proposal.questions:
        return Questions(list(offer.proposal.questions))
    if not offer.draft:
        return NothingToDo(offer.proposal.summary)
    refuse_blockers(offer)
    return await write_plan(offer)


async def propose(
    checkout: Path,
    request: PlanRequest,
    *,
    unattended: bool,
    listener: Callable[[Event], None] | None = None,
) -> PlanResult:
    """Runs the planner, and writes nothing. Raises BadInput or Halt."""
    project = await open_project(checkout)
    snapshot = await snapshot_base(project)
    async with (
        open_outfit(project, listener, offline=True) as outfit,
        scratch_workshop(outfit) as shop,
    ):
        for warning in project.warnings:
            shop.journal.write("", "note", str(warning))
        if snapshot.stale:
            stale = f"{project.base} could not be fetched, so it is taken as last known here"
            shop.journal.write("", "note", stale)
        try:
            return await Planner(shop, snapshot).offer(request, unattended=unattended)
        finally:
            spent = shop.dispatcher.book(NODE)
            if spent.cost_usd:
                cost = Cost(spent.cost_usd, spent.unpriced_jobs)
                shop.journal.write("", "note", f"This round of planning cost {cost}")


def plans_of(home: RepoStateDir, source_todo: str) -> list[Target]:
    readings = ((target, read_target(target).plan) for target in all_targets(home))
    return [target for target, plan in readings if plan and plan.source_todo == source_todo]


async def save_proposal(
    checkout: Path, proposal: Proposal, *, source_todo: str | None = None
) -> Written:
    """Somebody else proposes and our checks decide; no agent runs. Raises BadInput."""
    if proposal.questions:
        raise BadInput("the proposal has open questions. Settle them, and send it without them")
    if source_todo:
        source_todo = todo_request(checkout, Path(source_todo)).source_todo
        if source_todo is None:
            raise BadInput("the source todo is outside the repository. Move it in, or name none")
    snapshot = await snapshot_base(await open_project(checkout, runs_agents=False))
    draft = check(proposal, snapshot, source_todo=source_todo or None)
    return await write_plan(PlanResult(draft.proposal, draft))


async def write_plan(offer: PlanResult) -> Written:
    """Every plan that autopilot writes is written here."""
    draft = offer.draft
    assert draft, "only an offer with a draft can be accepted"
    key = create_folder(draft.proposal, draft.snapshot, draft.source_todo)
    found = [f"Vetting: {finding}" for finding in offer.findings or ()]
    target = draft.snapshot.target(key)
    hooks = await _announce(target, draft.plan, draft.snapshot.project)
    return Written(target, offer.notes + found, hooks)


async def _announce(target: Target, plan: Plan, project: Project) -> list[str]:
    """Fires `plan_written`. The plan stands, whatever comes of that."""
    if not (hooks := project.settings.hooks.get("plan_written")):
        return []
    # Planning needs no token, but a playbook may open a PR.
    offline = all(hook.run or hook.trigger in BUILT_IN for hook in hooks)
    try:
        async with open_outfit(project, offline=offline) as outfit:
            with take_control(target.run):
                await plan_written(target, plan, outfit)
    except (BadInput, Halt) as fault:
        return [f"The plan_written hooks could not be run: {fault}"]
    return hook_lines(Overview.of(target))
