"""The status of a repository's plans and playbook runs. Light to import, and reads files only."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from autopilot.actions.lookup import all_runs
from autopilot.core.delivery import RequirementState
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.hooks.report import overview_with_hooks
from autopilot.playbooks.identity import PlaybookRun
from autopilot.runs.identity import RunRef
from autopilot.runs.report import Overview
from autopilot.runs.state_file import state_document
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import DAMAGED

Edges = tuple[dict[str, tuple[str, ...]], dict[str, list[str]]]


def overview_of(run: RunRef) -> Overview:
    overview = overview_with_hooks(run)
    state = overview.state
    if run.kind == "playbook" or (state.name and state.prs):
        return overview
    # No run of ours has written its state yet, so only the plan knows the names.
    from autopilot.plans.reader import read_plan

    if plan := read_plan(run.path, run.home.checkout).plan:
        state.name = plan.name
        for pr in plan.prs.values():
            state.prs.setdefault(pr.id, NodeState()).title = pr.title
        for each in plan.requirements:
            unjudged = RequirementState(
                text=each.text, check=each.check, prs=plan.covering(each.id)
            )
            state.requirements.setdefault(each.id, unjudged)
        if plan.requirements:
            state.plan = state.plan or NodeState()
    return overview


def overviews(home: RepoStateDir) -> list[Overview]:
    """Oldest first. One damaged state file does not hide the other plans."""
    found = []
    for run in all_runs(home):
        try:
            found.append(overview_of(run))
        except BadInput as error:
            name = f"{run.path.name} ({error.problems[0]})"
            found.append(Overview(run, State(name=name, plan_dir=run.name)))
    return found


def files_set_aside(home: RepoStateDir) -> list[Path]:
    """A daemon may have found them, with nobody reading its output."""
    places = (".", "inbox", "launches", "runs/*", "runs/*/requests", "runs/*/hooks", "runs/*/todos")
    return sorted(file for place in places for file in home.folder.glob(f"{place}/*{DAMAGED}"))


def edges(overview: Overview) -> Edges:
    """What each node depends on, and the tasks that fall back on each. Empty if unreadable."""
    run, known = overview.run, overview.state.prs
    needs: dict[str, tuple[str, ...]] = {}
    fallbacks: dict[str, list[str]] = {}
    if isinstance(run, PlaybookRun):
        with suppress(BadInput):
            playbook = run.config().playbook
            needs, fallbacks = {t.name: t.depends_on for t in playbook.tasks}, playbook.fallbacks
    else:
        from autopilot.plans.loading import read_plan_of

        if plan := read_plan_of(run).plan:
            needs = {pr.id: pr.depends_on for pr in plan.prs.values()}
    return (
        {id: tuple(each for each in needs.get(id, ()) if each in known) for id in known},
        {id: [each for each in fallbacks[id] if each in known] for id in fallbacks if id in known},
    )


def status_document(overview: Overview) -> dict[str, Any]:
    """What `--json` prints."""
    document, cost = state_document(overview.state), overview.cost
    document |= {"cost_usd": cost.usd, "unpriced_jobs": cost.unpriced_jobs}
    document |= {"estimated": cost.estimated}
    if flags := overview.options.flags:
        document["options"] = flags
    if overview.run.kind == "plan":
        return document
    records = document.pop("prs").items()
    tasks = {id: task | {"status": overview.word(task["status"])} for id, task in records}
    return document | overview.run.outputs() | {"tasks": tasks}
