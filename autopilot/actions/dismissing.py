"""What a person has dealt with. It is dismissed as it was shown, so any news brings it back."""

from pathlib import Path
from typing import Literal

from autopilot.core.base import Stored
from autopilot.runs.inbox import item_id
from autopilot.runs.report import Overview
from autopilot.runs.run_spec import RUN_FILE
from autopilot.storage.state_paths import RepoStateDir, modified
from autopilot.storage.stored_json import read_folder, write_stored

Kind = Literal["invalid", "stopped", "blocked"]


class _Dismissal(Stored):
    version: int = 1
    seen: str


def dismiss(home: RepoStateDir, key: str, seen: str) -> None:
    """`key` names the thing for good, and `seen` as it is now."""
    home.create()
    write_stored(_folder(home) / f"{key}.json", _Dismissal(seen=seen))


def restore(home: RepoStateDir, key: str) -> None:
    (_folder(home) / f"{key}.json").unlink(missing_ok=True)


def dismissals(home: RepoStateDir) -> dict[str, str]:
    """What was seen, by key."""
    return {file.stem: each.seen for file, each in read_folder(_folder(home), _Dismissal).items()}


def key_and_version(overview: Overview, kind: Kind, id: str = "") -> tuple[str, str]:
    """Of a plan's errors, of its having stopped, or of its blocked node `id`."""
    run = overview.run
    version: object
    if kind == "invalid":
        version = overview.errors
    elif kind == "stopped":
        version = modified(run.folder / RUN_FILE), overview.state.revision, bool(overview.live)
    else:
        from autopilot.runs.control import node_version  # slow to import

        version = node_version(overview.record(id))
    return item_id(kind, run.folder.name, id), item_id(version)


def is_all_dismissed(overview: Overview) -> bool:
    """Whether something is the matter with it, and a person has dismissed all of that."""
    if not (dismissed := dismissals(overview.run.home)):
        return False
    blocked = [id for id, record in overview.state.nodes.items() if record.status == "blocked"]
    found = [key_and_version(overview, "blocked", id) for id in blocked]
    if overview.errors:
        found.append(key_and_version(overview, "invalid"))
    elif overview.resume_command:
        found.append(key_and_version(overview, "stopped"))
    return bool(found) and dict(found).items() <= dismissed.items()


def _folder(home: RepoStateDir) -> Path:
    return home.folder / "dismissed"
