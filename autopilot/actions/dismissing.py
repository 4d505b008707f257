"""What a person has dealt with. It is dismissed as it was shown, so any news brings it back."""

from pathlib import Path

from autopilot.core.base import Stored
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_folder, write_stored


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


def _folder(home: RepoStateDir) -> Path:
    return home.folder / "dismissed"
