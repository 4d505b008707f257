"""Makes somebody's open PR a plan of one PR, or brings that plan up to date."""

import io
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from autopilot.actions.loading import LoadedRun, load
from autopilot.actions.runs import send_request
from autopilot.actions.wiring import connect
from autopilot.config.paths import branch_error
from autopilot.core import notes
from autopilot.core.plan import Adoption, Plan
from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.state import NodeState
from autopilot.core.stops import Halt
from autopilot.core.text import fenced, one_line, start_of
from autopilot.engine.project import Project, open_project
from autopilot.forges.factory import open_tracker
from autopilot.forges.forge import Pull, PullOrigin, SharedForge
from autopilot.forges.visible_text import visible_text
from autopilot.plans.planning.yaml_text import yaml_text
from autopilot.plans.reader import PLAN_FILE
from autopilot.runs.control import Request
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import PLANS, RepoStateDir

_ID, _SPEC = "pr1", "pr1.md"
_MAX_DESCRIPTION = 20_000  # characters
_TASK = """\
# Pull request #{number}

Somebody else wrote this pull request, and it is to be made ready to merge. Keep what it does and
how it does it. Change only what a conflict, a failing check, a review finding or the owner's note
calls for.
"""
_NO_DESCRIPTION = """
Its title and description are left out, since their author has no write access. Its diff shows
what it is for.
"""


async def adopt_pull(home: RepoStateDir, number: int, *, note: str, merge: bool) -> LoadedRun:
    """The run to start, unless it is running. Raises BadInput if the PR cannot be adopted."""
    run = RunRef(home, f"{PLANS}/adopt-{number}")
    project = await open_project(home.checkout, earlier=run.spec())
    try:
        pull, origin, trusted = await _read_pull(project, number)
    except Halt as halt:
        raise InfrastructureError(halt.stop.reason) from None
    if pull.state == "merged" and _died_as_it_merged(run, note):
        return await load(run)
    if refusal := _refusal(pull, origin, project.base_branch) or _plan_that_made(run, pull):
        raise BadInput(f"#{number} cannot be adopted: {refusal}")

    adoption = Adoption(number=number, target=pull.target, merge=merge)
    _restore(run)
    # It may be running, or be killed here: so a hold comes before the note, and a merge after it.
    if not run.visible_state_file:
        _write_plan(
            run.path, adoption.model_copy(update={"merge": False}), origin, trusted, project
        )
    elif not merge:
        _update_plan(run.path / PLAN_FILE, adoption)
    await _reopen(await load(run), pull, note)
    _update_plan(run.path / PLAN_FILE, adoption)
    loaded = await load(run)
    if _adoption_in(loaded) != adoption:
        raise BadInput(
            f"{run.name}/{PLAN_FILE} cannot be changed from this branch. "
            f"Switch to {loaded.project.origin.branches}, and adopt it again"
        )
    return loaded


async def _reopen(loaded: LoadedRun, pull: Pull, note: str) -> None:
    """As `retry` does, if there is a new note or the PR has stopped."""
    run, adoption = loaded.run, _adoption_in(loaded)
    if not adoption or adoption.number != pull.number:
        raise BadInput(f"{run.name} holds another plan. Give that folder another name")
    record = run.latest_state().prs.get(_ID) or NodeState()
    if record.status in ("blocked", "skipped") or (note.strip() and _is_new(note, record, pull)):
        await send_request(run, Request(action="retry", node=_ID, note=note))


def _is_new(note: str, record: NodeState, pull: Pull) -> bool:
    """Not if the command is only typed again, after a kill or to add `--merge`."""
    same_work = notes.is_sent_back(record) or pull.head in (record.pushed, record.head)
    return not (same_work and notes.is_latest(record, note))


def _died_as_it_merged(run: RunRef, note: str) -> bool:
    """The same command then finishes it. For a new note it is too late."""
    state = run.latest_state()
    record = state.prs.get(_ID) or NodeState()
    unfinished = state.status != "done" and bool(record.merging or record.status == "merged")
    return unfinished and (not note.strip() or notes.is_latest(record, note))


def _adoption_in(loaded: LoadedRun) -> Adoption | None:
    return loaded.definition.adoption if isinstance(loaded.definition, Plan) else None


async def _read_pull(project: Project, number: int) -> tuple[Pull, PullOrigin, bool]:
    """With whether its author has write access."""
    async with connect(project) as (forge, _):
        if not isinstance(forge, SharedForge):
            raise BadInput(
                "the local forge has no PRs of other people to adopt. "
                "Set `forge` to the GitHub or Gitea repository that has this one"
            )
        if not (origin := await forge.origin_of(number)):
            raise BadInput(
                f"{project.settings.forge.repo} has no PR #{number}. "
                f"If that is an issue, plan it: autopilot plan '#{number}'"
            )
        pull = await forge.get_pull(number)
    tracker = open_tracker(project.repo, project.settings.forge, project.token)
    assert tracker, "every hosted forge has one"
    try:
        return pull, origin, await tracker.can_write(origin.author)
    finally:
        await tracker.close()


def _refusal(pull: Pull, origin: PullOrigin, base: str) -> str | None:
    if pull.state != "open":
        return "it has merged" if pull.state == "merged" else "it is closed. Reopen it first"
    if origin.branch is None:
        return (
            "it comes from a fork, where autopilot cannot push, and whose code it does not run "
            "with your credentials. Read it, push it to a branch here, and adopt a PR of that"
        )
    if origin.branch == base:
        return f"it comes from the base, {base}, which gets only merges. Open it from a branch"
    if origin.by_autopilot:
        return "autopilot opened it. Go on with its plan, by `autopilot resume` or `retry`"
    return branch_error(origin.branch) or branch_error(pull.target)


def _plan_that_made(own: RunRef, pull: Pull) -> str | None:
    """A person may have replaced the whole description, by which it would be known."""
    for run in plan_runs(own.home):
        try:
            records = {} if run == own else run.latest_state().prs
        except BadInput:
            continue
        for id, record in records.items():
            if record.url and record.url == pull.url and not record.dropped:
                return f"it is {id} of another plan. Go on with: autopilot retry {run.handle} {id}"
    return None


def _restore(run: RunRef) -> None:
    """After `git clean`. A spec written afresh would read as an edit, and be given to an agent."""
    if not run.visible_state_file and (run.own_copy / PLAN_FILE).exists():
        for file in sorted(run.own_copy.glob("*.*"), key=lambda file: file.name == PLAN_FILE):
            write_atomically(run.path / file.name, file.read_bytes())


def _write_plan(
    folder: Path, adoption: Adoption, origin: PullOrigin, trusted: bool, project: Project
) -> None:
    number, mask = adoption.number, project.secrets.mask
    title, spec = "", _TASK.format(number=number)
    if trusted:
        title = one_line(mask(visible_text(origin.title, by_writer=True)), 250)
        description = start_of(mask(visible_text(origin.body, by_writer=True)), _MAX_DESCRIPTION)
        # In a code block, where no line is read as a file list or as a command to run.
        quoted = fenced(f"{title}\n\n{description}")
        spec += f"\nIts title and description:\n\n{quoted}\n"
    else:
        spec += _NO_DESCRIPTION
    entry = {
        "id": _ID,
        "branch": origin.branch,
        "title": title or f"Update pull request #{number}",
        "spec": _SPEC,
        "adopt": adoption.model_dump(),
    }
    plan = {"version": 1, "name": f"Adopt #{number}", "prs": [entry]}
    write_atomically(folder / _SPEC, spec)
    write_atomically(folder / PLAN_FILE, yaml_text(plan))  # last: with it, the folder is a plan


def _update_plan(file: Path, adoption: Adoption) -> None:
    """A person's other edits and comments stay. `load` reports a plan that is not valid."""
    yaml, wanted = YAML(), adoption.model_dump()
    yaml.preserve_quotes, yaml.width = True, 100_000
    with suppress(YAMLError, ValueError):
        match plan := yaml.load(file):
            case {"prs": [{"adopt": {"number": adoption.number} as given}]} if given != wanted:
                given.update(wanted)
                yaml.dump(plan, text := io.StringIO())
                write_atomically(file, text.getvalue())
