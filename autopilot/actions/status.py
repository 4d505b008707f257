"""How a repository's plans and playbook runs stand. Light to import, and reads files only."""

from typing import Any

from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.run_config import PlaybookRunConfig
from autopilot.runs.identity import Target, all_targets, playbook_runs
from autopilot.runs.report import Overview
from autopilot.runs.state_file import state_document
from autopilot.storage.state_paths import RepoStateDir


def overview_of(target: Target) -> Overview:
    overview = Overview.of(target)
    if target.playbook or (overview.state.name and overview.state.prs):
        return overview
    # No run of ours has written its state yet, so only the plan knows the names.
    from autopilot.plans.reader import read_plan

    state = overview.state
    if plan := read_plan(target.path, target.home.checkout).plan:
        state.name = plan.name
        for pr in plan.prs.values():
            state.prs.setdefault(pr.id, NodeState()).title = pr.title
    return overview


def overviews(home: RepoStateDir) -> list[Overview]:
    """Oldest first. One damaged state file does not hide the other plans."""
    found = []
    for target in [*all_targets(home), *playbook_runs(home)]:
        try:
            found.append(overview_of(target))
        except BadInput as fault:
            name = f"{target.path.name} ({fault.problems[0]})"
            found.append(Overview(target, State(name=name, plan_dir=target.name)))
    return found


def dependencies(overview: Overview) -> dict[str, tuple[str, ...]]:
    """What each PR or task depends on. Nothing, for those whose plan can no longer be read."""
    target = overview.target
    if target.playbook:
        declared = {task.name: task.depends_on for task in _playbook_of(target).tasks}
    else:
        from autopilot.plans.runner import read_target

        plan = read_target(target).plan
        declared = {pr.id: pr.depends_on for pr in plan.prs.values()} if plan else {}
    known = overview.state.prs
    return {id: tuple(d for d in declared.get(id, ()) if d in known) for id in known}


def reserves(overview: Overview) -> dict[str, list[str]]:
    """Each task that is held in reserve, and the tasks that fall back on it."""
    target, known = overview.target, overview.state.prs
    declared = _playbook_of(target).reserves if target.playbook else {}
    return {id: [each for each in declared[id] if each in known] for id in declared if id in known}


def status_document(overview: Overview) -> dict[str, Any]:
    """What `--json` prints."""
    document, target, cost = state_document(overview.state), overview.target, overview.cost
    document |= {"cost_usd": cost.usd, "unpriced_jobs": cost.unpriced_jobs}
    if not target.playbook:
        return document
    tasks = {
        id: task | {"status": overview.word(task["status"])}
        for id, task in document.pop("prs").items()
    }
    worktree = str(target.outputs) if target.outputs.exists() else None
    return document | {"branch": target.branch, "worktree": worktree, "tasks": tasks}


def _playbook_of(target: Target) -> Playbook:
    return PlaybookRunConfig.model_validate_json(target.setup_file.read_bytes()).playbook
