"""Opens a plan for a run, and closes the run when it is over."""

import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from autopilot.agents.personas import find_persona
from autopilot.core.plan import Plan
from autopilot.core.problems import Problem
from autopilot.core.state import State
from autopilot.core.stops import Stop
from autopilot.engine.context import Outfit, Workshop, open_workshop
from autopilot.engine.loop import Options, Run
from autopilot.engine.project import Project
from autopilot.engine.run_state import Board
from autopilot.gates.reviewers import stale_names
from autopilot.plans.reader import PlanParseResult, read_plan
from autopilot.plans.todo import finish_todo
from autopilot.runs.control import Control
from autopilot.runs.identity import Ending, Target
from autopilot.runs.report import Overview, report_lines
from autopilot.runs.store import Store
from autopilot.storage.state_paths import SETTINGS

BoardMaker = Callable[[Target, Plan, Store, Workshop], Board]


@dataclass(frozen=True)
class RunResult:
    state: State
    ending: Ending


def read_target(target: Target) -> PlanParseResult:
    """From the checkout, or else from the run's own copy: the user may be on another branch."""
    checkout, copy = target.home.checkout, target.run.folder / "plan" / target.path.name
    if target.lone_spec or target.visible_state_file or not (copy / "plan.yaml").exists():
        return read_plan(target.path, checkout)
    return read_plan(copy, checkout)


def plan_problems(plan: Plan, project: Project) -> list[Problem]:
    """What is wrong with this plan under these settings."""
    settings, problems = project.settings, []
    for pr in plan.prs.values():
        if pr.branch == project.base:
            message = f"{pr.id}'s branch is the base, {pr.branch}. Give it a branch of its own"
            problems.append(Problem(message, "plan.yaml"))
        for name in stale_names(pr, settings, hosted=project.hosted):
            message = f"no reviewer named {name!r} is configured here, so it is passed over"
            problems.append(Problem(message, level="warning"))
    for name in dict.fromkeys(filter(None, (pr.subagent for pr in plan.prs.values()))):
        if not find_persona(name, settings, project.repo.checkout):
            message = f"the subagent {name!r} is unknown, so the default agent does its work"
            problems.append(Problem(message, "plan.yaml", level="warning"))
    if plan.hooks or settings.hooks:
        from autopilot.hooks.warnings import hook_warnings

        problems += hook_warnings(settings.hooks, SETTINGS, project.repo.checkout)
        problems += hook_warnings(plan.hooks, "plan.yaml", project.repo.checkout)
    return list(dict.fromkeys(problems))


async def run_plan(
    target: Target,
    plan: Plan,
    outfit: Outfit,
    control: Control,
    options: Options,
    make: BoardMaker = Board,
) -> RunResult:
    _keep_copy(target)
    async with _open(target, plan, outfit, make) as (board, shop):
        refusal = await Run(board, shop, control, options).go()
        state = board.store.state
        await board.store.save()
        ending = _ending(state, control, refusal)
        if ending == "done":
            _finish_todo(board, shop)
        if ending in ("done", "blocked"):
            steps = sum(record.seq for record in state.prs.values())
            summary = "\n".join(report_lines(Overview(target, state)))
            shop.notifier.tell(f"finished {steps}", f"{plan.name} is {ending}", summary)
    target.run.end(ending)
    return RunResult(state, ending)


async def serve_requests(
    target: Target, plan: Plan, outfit: Outfit, control: Control, make: BoardMaker = Board
) -> None:
    async with _open(target, plan, outfit, make) as (board, shop):
        await Run(board, shop, control, Options()).serve_alone()
    info = target.run.info()
    if info and info.ending not in ("cancelled", "done"):  # steering does not undo a `cancel`
        target.run.end(_ending(board.store.state, control))


@asynccontextmanager
async def _open(
    target: Target, plan: Plan, outfit: Outfit, make: BoardMaker
) -> AsyncIterator[tuple[Board, Workshop]]:
    store = Store(target, plan)
    async with open_workshop(outfit, target.run.folder, target.jobs_name(store.state)) as shop:
        if plan.budget_usd is not None:
            shop.dispatcher.budget_usd = plan.budget_usd
        shop.dispatcher.booked_usd = sum(r.cost_usd or 0 for r in store.state.prs.values())
        yield make(target, plan, store, shop), shop


def _ending(state: State, control: Control, refusal: Stop | None = None) -> Ending:
    if refusal and refusal.kind == "blocked":
        return "blocked"
    hooks_due = state.status == "done" and state.completion_owed
    hooks_due |= any(record.pending_hooks for record in state.prs.values())
    if (state.status == "done" or state.status == "blocked") and not (hooks_due and control.brake):
        return state.status
    if control.brake:
        return "cancelled" if control.brake == "cancel" else "unfinished"
    return "parked"


def _keep_copy(target: Target) -> None:
    if target.visible_state_file:
        copy = target.run.folder / "plan" / target.path.name
        skipped = shutil.ignore_patterns("state.json", ".*")
        shutil.copytree(
            target.path, copy, ignore=skipped, dirs_exist_ok=True, copy_function=shutil.copyfile
        )


def _finish_todo(board: Board, shop: Workshop) -> None:
    plan, checkout = board.plan, board.target.home.checkout
    todo = (checkout / (plan.source_todo or "")).resolve()
    # One that lies in the plan's folder is part of the plan, and one elsewhere is not ours to move.
    ours = todo.is_relative_to(checkout) and not todo.is_relative_to(board.target.path)
    marker = shop.folder / "todo-finished"  # a later todo of the same name is another todo
    if not plan.source_todo or not ours or todo.parent.name == "done" or marker.exists():
        return
    lines = [
        " ".join(filter(None, (f"#{r.number}" if r.number else id, r.title, r.url)))
        for id, r in board.records.items()
    ]
    if moved := finish_todo(todo, lines):
        marker.touch()
        shop.journal.write("", "note", f"moved the todo to {moved.relative_to(checkout)}")
