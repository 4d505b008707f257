"""The local forge's PRs: one small file each, named after its number and its branch."""

import os
from typing import Literal

from autopilot.core.base import Sha, Stored
from autopilot.core.stops import Halt
from autopilot.forges.forge import NewPullRequest
from autopilot.storage.async_locks import SharedLock
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import RepoStateDir, folder_name
from autopilot.storage.stored_json import DAMAGED, read_stored


class _Versioned(Stored):
    version: int = 1


class LocalPull(Stored):
    version: Literal[1] = 1
    number: int
    branch: str
    target: str
    head: Sha  # as last seen, for when the branch is gone
    base: Sha | None = None  # where its own work starts
    draft: bool = False
    landing: Sha | None = None  # saved before the target is moved to it
    landed: Sha | None = None


class LocalPulls:
    def __init__(self, home: RepoStateDir) -> None:
        self._home = home
        self._folder = home.folder / "pulls"
        self._lock = SharedLock(home.folder / "pulls.lock")

    def get(self, number: int) -> LocalPull | None:
        start = f"{number}."
        return next((self._read(name) for name in self._names() if name.startswith(start)), None)

    def newest(self, branch: str) -> LocalPull | None:
        end = _ending(branch)
        names = [name for name in self._names() if name.endswith(end)]
        return self._read(max(names, key=_number)) if names else None

    async def open(self, new: NewPullRequest, head: Sha) -> LocalPull:
        """A new record, unless the branch has one that has not merged."""
        self._home.create()
        async with self._lock:
            if (record := self.newest(new.branch)) and not record.landed:
                return record
            number = max(map(_number, self._names()), default=0) + 1
            record = LocalPull(
                number=number,
                branch=new.branch,
                target=new.target,
                head=head,
                base=new.base,
                draft=new.draft,
            )
            return self._write(record)

    async def change(self, record: LocalPull, **changes: object) -> LocalPull:
        if all(getattr(record, key) == value for key, value in changes.items()):
            return record
        async with self._lock:
            latest = self._read(_name(record)) or record
            return self._write(latest.model_copy(update=changes))

    def _names(self) -> list[str]:
        """Damaged records too: their numbers are not reused, and no older PR takes their place."""
        names = os.listdir(self._folder) if self._folder.exists() else []
        return [name.removesuffix(DAMAGED) for name in names if name[0].isdecimal()]

    def _read(self, name: str) -> LocalPull | None:
        path = self._folder / name
        if (stored := read_stored(path, _Versioned)) and stored.version > 1:
            raise Halt("person", f"{path} is from a newer autopilot. Upgrade, or delete the file")
        return read_stored(path, LocalPull)

    def _write(self, record: LocalPull) -> LocalPull:
        write_atomically(self._folder / _name(record), record.model_dump_json())
        return record


def _name(record: LocalPull) -> str:
    return f"{record.number}{_ending(record.branch)}"


def _ending(branch: str) -> str:
    return f".{folder_name(branch, branch)}.json"


def _number(name: str) -> int:
    return int(name.partition(".")[0])
