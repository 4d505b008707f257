"""Decides which of the things that `setup` made may stay in a worktree for the next job."""

import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from autopilot.core.base import Sha
from autopilot.core.ignored_files import DEPENDENCY_FOLDERS
from autopilot.git.worktrees import delete
from autopilot.storage.atomic_write import write_atomically

_LISTS_DEPENDENCIES = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|setup\.(py|cfg)|tox\.ini|(Pip|Gem|Pod)file|go\.(mod|sum)"
    r"|composer\.json|mix\.exs|Cargo\.toml|environment\.ya?ml|pnpm-workspace\.yaml)$"
    r"|[.-]lock(b|\.json|\.yaml)?$|\.(gemspec|gradle|gradle\.kts|patch)$"
    r"|(requirements|constraints).*\.(txt|in)$"
)


@dataclass(frozen=True)
class SetupRecord:
    """Every file that `setup` left in a worktree, as it left it."""

    command: str | None
    commit: Sha
    made: dict[str, dict[str, str]]  # for each file or folder, the state of each path in it

    @classmethod
    def take(cls, command: str | None, commit: Sha, root: Path, names: Iterable[str]) -> Self:
        return cls(command, commit, {name: _states(root, name) for name in names})

    @classmethod
    def read(cls, file: Path) -> Self | None:
        """A damaged record costs a fresh `setup`, and no more."""
        try:
            return cls(**json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, file: Path) -> None:
        write_atomically(file, json.dumps(vars(self)), durable=False)

    def restore(self, root: Path, name: str) -> bool:
        """Removes what jobs have added to it. False if they changed or removed anything."""
        then, now = self.made.get(name), _states(root, name)
        if not then or any(now.get(path) != state for path, state in then.items()):
            return False
        for path in sorted(now.keys() - then.keys()):
            delete(root / path)
        return True


def outdated_by(name: str, changed: list[str]) -> bool:
    """Whether a folder may hold something that came only from files which have since changed.

    Running `setup` again would not remove that: few tools uninstall or delete stale output.
    """
    if is_dependency_folder(name):
        return any(_LISTS_DEPENDENCIES.search(path) for path in changed)
    return bool(changed)


def is_dependency_folder(name: str) -> bool:
    """An absolute name is that of the Python overlays."""
    return os.path.isabs(name) or PurePosixPath(name).name in DEPENDENCY_FOLDERS


def written_at(status: os.stat_result) -> int:
    """pnpm and uv link one file into many worktrees, and each new link changes its ctime."""
    return status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns


def _states(root: Path, name: str) -> dict[str, str]:
    return dict(_walk(str(root), name.rstrip("/"), skip_bytecode=is_dependency_folder(name)))


def _walk(root: str, top: str, *, skip_bytecode: bool) -> Iterator[tuple[str, str]]:
    """Bytecode may stay, since Python uses it only for the source that it came from."""
    pending = [top]
    while pending:
        path = os.path.join(root, name := pending.pop())
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                children = set(os.listdir(path)) - ({"__pycache__"} if skip_bytecode else set())
                pending += (f"{name}/{child}" for child in children)
                yield name, "folder"
            else:
                yield name, f"{status.st_mode} {status.st_size} {written_at(status)}"
        except OSError:
            continue  # so it counts as removed
