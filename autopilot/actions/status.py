"""The status of a repository's plans and playbook runs. Light to import, and reads files only."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from autopilot.actions.lookup import all_runs
from autopilot.core.delivery import RequirementState
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, errors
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
    begun = bool(state.name and state.prs)
    if run.kind == "playbook" or (begun and not _has_unchecked_edit(overview)):
        return overview
    from autopilot.plans.reader import read_plan

    parsed = read_plan(run.path, run.home.checkout)
    if not parsed.plan:
        folder = run.path.parent if run.lone_spec else run.path
        return replace(overview, errors=_error_lines(parsed.problems, folder))
    if not begun:
        _fill_in(state, parsed.plan)
    return overview


def overview_or_error(run: RunRef) -> Overview:
    """For lists, where one damaged file must not hide the other plans."""
    try:
        return overview_of(run)
    except BadInput as error:
        problems = error.problems
    except OSError as error:
        problems = [Problem(f"it cannot be read ({error.strerror})", error.filename)]
    state = State(name=run.path.name, plan_dir=run.name)
    return Overview(run, state, errors=_error_lines(problems, run.path))


def overviews(home: RepoStateDir) -> list[Overview]:
    """Oldest first."""
    return [overview_or_error(run) for run in all_runs(home)]


def _has_unchecked_edit(overview: Overview) -> bool:
    """A run reports a bad edit itself, and its own copy is of a plan that it found valid."""
    run, state = overview.run, overview.state
    if overview.running or state.invalid_edit or state.status == "done":
        return False
    if not (file := run.visible_state_file and run.path / "plan.yaml"):
        return False
    copy = run.own_copy / file.name
    return not (copy.exists() and copy.read_bytes() == file.read_bytes())


def _fill_in(state: State, plan: Plan) -> None:
    """No run of ours has written its state yet, so only the plan knows the names."""
    state.name = plan.name
    for pr in plan.prs.values():
        state.prs.setdefault(pr.id, NodeState()).title = pr.title
    for each in plan.requirements:
        unjudged = RequirementState(text=each.text, check=each.check, prs=plan.covering(each.id))
        state.requirements.setdefault(each.id, unjudged)
    if plan.requirements:
        state.plan = state.plan or NodeState()


def _error_lines(problems: list[Problem], folder: Path) -> list[str]:
    """With whole paths, since every plan has a plan.yaml."""
    return [str(replace(each, file=str(folder / (each.file or "")))) for each in errors(problems)]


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
    if overview.errors:
        document["errors"] = list(overview.errors)
    if overview.run.kind == "plan":
        return document
    records = document.pop("prs").items()
    tasks = {id: task | {"status": overview.word(task["status"])} for id, task in records}
    return document | overview.run.outputs() | {"tasks": tasks}
