"""The stored history of a PR or task: a line for each entry, and a file for each diff.

Diffs are kept as text, since the commits of a PR that was squashed do not outlive `git gc`.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from autopilot.core.history import Entry, Range
from autopilot.core.secrets import Secrets
from autopilot.core.state import State
from autopilot.runs.identity import RunRef
from autopilot.storage.atomic_write import write_atomically

_HISTORY = "history"  # in a run's folder
_KEPT_BY_CLEAN = 100_000  # bytes of one diff


@dataclass(frozen=True)
class History:
    folder: Path

    @classmethod
    def of(cls, run: RunRef, state: State, id: str) -> "History":
        """A plan whose state was deleted starts again, and so does its history."""
        return cls(run.folder / _HISTORY / run.jobs_name(state) / id)

    @property
    def _file(self) -> Path:
        return self.folder / "steps.jsonl"

    def entries(self) -> tuple[Entry, ...]:
        with suppress(OSError, ValueError):
            found = self._file.stat()
            return _read(self._file, found.st_mtime_ns, found.st_size)
        return ()

    def append(self, *entries: Entry) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._file.open("a", encoding="utf-8") as file:
            file.write("".join(map(_line, entries)))

    def diff_file(self, commits: Range) -> Path:
        """state.json is in the repository, so anybody may have written a path as a commit."""
        start, end = ("".join(filter(str.isalnum, commit[:16])) for commit in commits)
        return self.folder / f"{start}-{end}.diff"

    def diff(self, commits: Range) -> str | None:
        with suppress(OSError, ValueError):
            return self.diff_file(commits).read_bytes().decode(errors="replace")
        return None

    def is_empty(self, commits: Range) -> bool:
        """Whether the two are known to hold the same files."""
        with suppress(OSError, ValueError):
            return not self.diff_file(commits).stat().st_size
        return False

    def mask(self, secrets: Secrets) -> None:
        """For secrets that came to light after they were stored."""
        entries = self.entries()
        if (masked := tuple(each.masked(secrets) for each in entries)) != entries:
            write_atomically(self._file, "".join(map(_line, masked)))
        for file in self.folder.glob("*.diff"):
            text = file.read_bytes().decode(errors="replace")
            if (hidden := secrets.mask(text)) != text:
                write_atomically(file, hidden)


def remove_large_diffs(run: RunRef) -> None:
    for file in (run.folder / _HISTORY).glob("*/*/*.diff"):
        if file.stat().st_size > _KEPT_BY_CLEAN:
            file.unlink()


def _line(entry: Entry) -> str:
    """The newline comes first, so that a line torn by a crash takes no other with it."""
    return "\n" + json.dumps({"version": entry.version} | entry.model_dump(exclude_defaults=True))


@lru_cache(maxsize=256)  # the dashboard asks every second
def _read(file: Path, *_stamp: int) -> tuple[Entry, ...]:
    found = {}
    for line in filter(None, file.read_bytes().split(b"\n")):
        with suppress(ValidationError):
            entry = Entry.model_validate_json(line)
            found[entry.identity] = entry
    return tuple(found.values())
