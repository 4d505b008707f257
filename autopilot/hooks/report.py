"""The hooks' part of a run's report: what ran, failed and is pending, and what it cost."""

from dataclasses import replace

from autopilot.core.cost import Cost, total
from autopilot.core.state import State
from autopilot.core.text import one_line
from autopilot.hooks.model import HookRun
from autopilot.hooks.store import current_hook_runs
from autopilot.jobs.spending import SpendingLog
from autopilot.runs.identity import RunRef
from autopilot.runs.live_status import left_working, read_live
from autopilot.runs.report import Overview

_MARKS_AND_WORDS = {
    "ran": ("✓", "ran"),
    "failed": ("✗", "failed"),
    "skipped": ("-", "skipped"),
    "running": ("·", "running"),
    "left": ("·", "running in the background"),
    "asked": ("!", "pending, it asks first"),
    "waiting": ("!", "pending"),
    "pending": ("!", "pending"),
}


def overview_with_hooks(run: RunRef, state: State | None = None) -> Overview:
    """As the run is now; or, given its final `state`, as a run that has ended."""
    running, hook_runs = state is None and run.running, current_hook_runs(run)
    costs = _costs(run, hook_runs)
    lines = [line for each in hook_runs for line in _lines(run, each, costs[each.id], running)]
    state = state or run.latest_state()
    return Overview(
        run,
        state,
        running,
        live=read_live(run.folder) if running else left_working(run, state),
        hook_lines=["  Hooks:", *lines] if lines else [],
        hook_cost=total(costs.values()),
    )


def _costs(run: RunRef, hook_runs: list[HookRun]) -> dict[str, Cost]:
    """Only the spending log knows which are estimates."""
    paid = any(each.cost_usd for each in hook_runs)
    charges = SpendingLog(run.home).closed(run.folder.name) if paid else []
    estimated = {each.node for each in charges if each.estimated}
    return {h.id: replace(h.cost, estimated=f"hook-{h.id}" in estimated) for h in hook_runs}


def _lines(run: RunRef, hook_run: HookRun, cost: Cost, running: bool) -> list[str]:
    mark, word = _MARKS_AND_WORDS[hook_run.status]
    name = " ".join(filter(None, (hook_run.event.name, hook_run.event.node)))
    summary, *more = hook_run.detail.splitlines() or [""]
    facts = filter(None, (word, one_line(summary, 400), str(cost)))
    if hook_run.status == "asked":
        more.append(f"next: autopilot approve {hook_run.id}")
    elif hook_run.status == "waiting" and not running:
        more.append(f"next: {run.resume_command}")
    heading = f"    {mark} {name} {one_line(hook_run.hook.label, 80)}: {', '.join(facts)}"
    return [heading, *(f"        {one_line(line, 400)}" for line in more)]
