"""Runs that a hook starts, inside the process of the run that fired it."""

import asyncio
from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.engine.context import Outfit
from autopilot.engine.loop import Options
from autopilot.git.repository import Repository
from autopilot.hooks.model import HookResult
from autopilot.hooks.store import read_hook_runs
from autopilot.hooks.triggers import PlaybookRequest
from autopilot.jobs.journal import Event
from autopilot.plans.runner import RunResult, run_plan
from autopilot.playbooks import runs
from autopilot.playbooks.as_plan import as_plan, resolve_executors
from autopilot.playbooks.reader import file_name, resolve_variables
from autopilot.playbooks.run_config import PlaybookRunConfig
from autopilot.runs.control import AlreadyRunning, take_control
from autopilot.runs.identity import RunInfo, Target, playbook_runs
from autopilot.runs.report import Overview

_POLL = 0.5


async def start_playbook(outfit: Outfit, summons: PlaybookRequest) -> HookResult:
    """Runs it, or carries it on, until nothing can move."""
    repo = outfit.project.repo
    setup = PlaybookRunConfig(
        playbook=resolve_executors(summons.playbook, outfit.project.settings, repo.checkout),
        file=file_name(summons.file, repo.checkout) if summons.file else None,
        variables=resolve_variables(summons.playbook, {}),
        context=summons.context,
        chain=summons.chain,
        summons=summons.id,
        start=await _start(repo, summons),
    )
    target = await runs.run_for(repo, setup)
    while True:
        try:
            return _result(target, await _run(target, setup, _under_its_name(outfit, setup)))
        except AlreadyRunning:  # the daemon or a person has carried it on
            await asyncio.sleep(_POLL)


def started_by_hooks(target: Target) -> list[Target]:
    """The unfinished runs that its hooks have started."""
    callers = tuple(hook_run.id for hook_run in read_hook_runs(target.run))
    return [
        run
        for run in (playbook_runs(target.home) if callers else ())
        if (info := run.run.info()) and info.ending in ("unfinished", "parked")
        if runs.saved_setup(run).summons.startswith(callers)
    ]


async def _start(repo: Repository, summons: PlaybookRequest) -> Sha | None:
    if summons.landing:
        return await repo.commit(*summons.landing, message="What is about to merge\n")
    return await repo.branch_tip(summons.start) if summons.start else None


async def _run(target: Target, setup: PlaybookRunConfig, outfit: Outfit) -> RunResult:
    options = Options(no_merge=outfit.no_merge)
    command = ["run", target.name, *(["--no-merge"] if options.no_merge else [])]
    with take_control(target.run, patience=0) as control:
        runs.begin(target, setup, RunInfo(target=target.name, command=command))
        plan = as_plan(target, setup)
        return await run_plan(target, plan, outfit, control, options, runs.board_for(setup))


def _under_its_name(outfit: Outfit, setup: PlaybookRunConfig) -> Outfit:
    def listener(event: Event) -> None:
        if outfit.listener:
            node = "/".join(filter(None, (setup.playbook.name, event.node)))
            outfit.listener(replace(event, node=node))

    return replace(outfit, listener=listener)


def _result(target: Target, ended: RunResult) -> HookResult:
    handle = Overview(target, ended.state).handle
    if ended.ending == "done":
        return HookResult("ran", f"see `autopilot status {handle}`")
    records = ended.state.prs.items()
    causes = [
        f"{id}: {r.error}" for id, r in records if r.error and not (r.skipped_for or r.excused)
    ]
    detail = "; ".join([*causes, f"see `autopilot status {handle}`"])
    return HookResult("failed" if ended.ending in ("blocked", "cancelled") else "waiting", detail)
