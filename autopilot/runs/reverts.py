"""Where reverts are kept: each is a plan folder of one PR, among the files of the plan's run."""

import hashlib
from contextlib import suppress
from pathlib import Path

from autopilot.core.base import Stored
from autopilot.core.problems import BadInput
from autopilot.core.revert import REVERT_PR, Revert
from autopilot.runs.identity import REVERTS, RunRef
from autopilot.storage.stored_json import read_in_place, read_stored, write_stored

REVERT_FILE = "revert.json"
_REOPENED_FILE = "todo-reopened.json"  # in the reverted plan's run folder


class _ReopenedTodo(Stored):
    path: str
    digest: str


def revert_run(plan: RunRef, name: str) -> RunRef:
    return RunRef.at(plan.home, plan.folder / REVERTS / name)


def read_revert(run: RunRef) -> Revert:
    """Raises BadInput. A damaged file stays, since without it nobody knows what to undo."""
    if revert := read_in_place(run.path / REVERT_FILE, Revert):
        return revert
    raise BadInput(f"{run.path / REVERT_FILE} is missing. Delete its folder, and revert again")


def write_revert(folder: Path, revert: Revert) -> None:
    write_stored(folder / REVERT_FILE, revert)


def reverts_of(plan: RunRef) -> dict[str, Revert]:
    """By name: those that have landed, and those that nobody has called off."""
    found = {}
    for file in sorted(plan.folder.glob(f"{REVERTS}/[!.]*/{REVERT_FILE}")):
        run = revert_run(plan, file.parent.name)
        with suppress(BadInput):  # its own run names the damage
            revert = read_revert(run)
            if revert.reverted or not is_called_off(run):
                found[file.parent.name] = revert
    return found


def is_called_off(run: RunRef) -> bool:
    record = run.latest_state().prs.get(REVERT_PR)
    return record is not None and record.status == "skipped"


def note_reopened_todo(plan: RunRef, path: str, content: bytes) -> None:
    todo = _ReopenedTodo(path=path, digest=hashlib.sha256(content).hexdigest())
    write_stored(plan.folder / _REOPENED_FILE, todo)


def is_as_reopened(plan: RunRef) -> bool:
    """Whether a revert has moved its todo back, and nobody has edited that since."""
    if todo := read_stored(plan.folder / _REOPENED_FILE, _ReopenedTodo):
        with suppress(OSError):
            content = (plan.home.checkout / todo.path).read_bytes()
            return hashlib.sha256(content).hexdigest() == todo.digest
    return False
