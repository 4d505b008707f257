"""What `copy` and `setup` put in a worktree, and how it is told from an agent's work."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field

from autopilot.config.copy_globs import copy_sources
from autopilot.core.base import Sha, Stored
from autopilot.core.settings import Settings
from autopilot.git.pooled_worktree import PooledWorktree


class SetupArtifacts(Stored):
    made: list[str] = Field(default_factory=list)  # untracked; a folder's name ends in a slash
    changed: dict[str, str] = Field(default_factory=dict)  # tracked: a digest of what was left

    @classmethod
    async def found_in(
        cls, worktree: PooledWorktree, untracked: list[str], copied: list[str]
    ) -> Self:
        """Taken after `setup` and before the work, when nothing else has been here."""
        root = worktree.path
        made = [part for name in untracked for part in _parts(root, name, copied)]
        changed = {name: _digest(root / name) for name in await worktree.modified()}
        return cls(made=made, changed=changed)

    async def snapshot_work(
        self, worktree: PooledWorktree, commit: Sha, folder: Path, *, like: Sha | None = None
    ) -> Sha:
        """The tree that the worktree holds, less these artifacts. `folder` is the job's."""
        made = {name.rstrip("/") for name in self.made}

        def is_work(name: str) -> bool:
            if name in self.changed:
                return _digest(worktree.path / name) != self.changed[name]
            path = PurePosixPath(name)
            return made.isdisjoint(map(str, (path, *path.parents)))

        return await worktree.snapshot(commit, is_work, folder / "nested", like=like)


def copy_into_worktree(settings: Settings, checkout: Path, worktree: Path) -> list[str]:
    """Copies what `copy` names, and returns what was copied. Nothing is overwritten: a tracked
    file must be tested as the commit has it.
    """
    sources = copy_sources(settings, checkout)
    return [name for source in sources for name in _copy(checkout, worktree, source)]


def fingerprint(root: Path, names: Iterable[str]) -> str:
    """Changes when any of these files, or any in these folders, is written, added or removed."""
    digest = hashlib.sha256()
    pending = [os.path.join(root, name.rstrip("/")) for name in sorted(names)]
    while pending:
        path = pending.pop()
        try:
            if os.path.isdir(path) and not os.path.islink(path):
                pending += (os.path.join(path, name) for name in sorted(os.listdir(path)))
                digest.update(os.fsencode(path))
            else:
                status = os.lstat(path)
                digest.update(os.fsencode(f"{path} {status.st_size} {status.st_ctime_ns}"))
        except OSError:
            digest.update(b"missing")
    return digest.hexdigest()


def _copy(checkout: Path, worktree: Path, name: str) -> Iterator[str]:
    source, target = checkout / name, worktree / name
    above = [worktree / folder for folder in PurePosixPath(name).parents[:-1]]
    if any(folder.is_symlink() or folder.is_file() for folder in above):
        return  # the commit has a link there, which could lead anywhere
    if os.path.lexists(target):
        for child in sorted(os.listdir(source)) if source.is_dir() else []:
            if child != ".git":
                yield from _copy(checkout, worktree, f"{name}/{child}")
    elif source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=_uncopyable)
        yield f"{name}/"
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)
        yield name


def _uncopyable(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    return [p.name for p in paths if not (p.is_symlink() or p.is_file() or p.is_dir())]


def _parts(root: Path, name: str, copied: list[str]) -> Iterator[str]:
    """A folder that is there to hold a copied file, or is empty, is still free for new work."""
    if not name.endswith("/"):
        yield name
    elif name not in copied and any(path.startswith(name) for path in copied):
        for child in os.scandir(root / name):
            slash = "/" if child.is_dir(follow_symlinks=False) else ""
            yield from _parts(root, name + child.name + slash, copied)
    elif any(files for _, _, files in os.walk(root / name)) or name in copied:
        yield name


def _digest(path: Path) -> str:
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    if not path.is_file():
        return "folder" if path.is_dir() else "missing"
    with path.open("rb") as file:
        return f"{path.stat().st_mode:o} {hashlib.file_digest(file, 'sha256').hexdigest()}"
