"""What `copy` and `setup` put in a worktree, and how it is told from an agent's work."""

import asyncio
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field

from autopilot.config.copy_globs import copy_sources
from autopilot.core.base import Sha, Stored
from autopilot.core.ignored_files import reaches_into
from autopilot.core.settings import Settings
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.jobs.python_overlay import EDITABLE_FILE
from autopilot.jobs.redirect import read_script, redirect, redirect_script
from autopilot.jobs.uncommitted import NOT_TAKEN, Uncommitted
from autopilot.storage.atomic_write import write_atomically


class SetupArtifacts(Stored):
    made: list[str] = Field(default_factory=list)  # untracked; a folder's name ends in a slash
    changed: dict[str, str] = Field(default_factory=dict)  # tracked: a digest of what was left
    copied: list[str] = Field(default_factory=list)  # the part of `made` that `copy` brought
    for_hooks: list[str] = Field(default_factory=list)  # from the checkout; see `HookFinder`
    declared: list[str] = Field(default_factory=list)  # see `CommitSpec`
    ready_at: int | None = None  # by the disk's clock. A file that is newer is the job's

    @classmethod
    async def found_in(
        cls, worktree: PooledWorktree, untracked: list[str], copied: list[str]
    ) -> Self:
        """Taken after `setup` and before the work, when nothing else has been here."""
        root = worktree.path
        made = [part for name in untracked for part in _parts(root, name, copied)]
        changed = {name: _digest(root / name) for name in await worktree.modified()}
        return cls(made=made, changed=changed)

    def without(self, names: tuple[str, ...]) -> Self:
        changed = {name: digest for name, digest in self.changed.items() if name not in names}
        return self.model_copy(update={"changed": changed})

    async def snapshot_work(
        self, worktree: PooledWorktree, commit: Sha, folder: Path, *, like: Sha | None = None
    ) -> Sha:
        """The tree that the worktree holds, less these artifacts. `folder` is the job's."""
        ignored = await worktree.untracked_and_ignored() if not like or self.declared else []
        forced, others = await asyncio.to_thread(self._sort, worktree.path, ignored)
        if not like and (others or (folder / NOT_TAKEN).exists()):
            paths = os.fsencode("".join(f"{path}\0" for path in others))
            write_atomically(folder / NOT_TAKEN, paths, durable=False)
        made = {*self.made, *self.for_hooks}

        def is_work(name: str) -> bool:
            if name in self.changed:
                return _digest(worktree.path / name) != self.changed[name]
            return name in forced or not _is_among(name, made)

        return await worktree.snapshot(commit, is_work, folder, like=like, forced=forced)

    def _sort(self, root: Path, ignored: list[str]) -> tuple[set[str], list[str]]:
        """Of the files that `git add` would not take: those to commit, and those to name."""
        found, provided = Uncommitted(root, self.declared), {*self.made, *self.for_hooks}
        new = found.files(name for name in ignored if not _is_among(name, provided))
        paths = {path for path in new if not _is_among(path, provided)}
        # git also lists a new folder that is not ignored itself, but holds nothing else.
        holders = {f"{folder}/" for name in ignored for folder in PurePosixPath(name).parents}
        forced = found.declared_among(paths, set(ignored) - holders)
        for name in self.made if self.ready_at else ():
            written = set(found.files([name], since=self.ready_at or 0))
            paths |= written
            # To declare `src/` is not to declare what `setup` generates in it.
            if name not in self.copied and reaches_into(self.declared, name.rstrip("/")):
                forced |= found.declared_among(written, [name])
        return forced, sorted(paths - forced)


def copy_into_worktree(settings: Settings, checkout: Path, worktree: Path) -> list[str]:
    """Copies what `copy` names, and returns what was copied. Nothing is overwritten: a tracked
    file must be tested as the commit has it.
    """
    sources = copy_sources(settings, checkout)
    copied = [name for source in sources for name in _copy(checkout, worktree, source)]
    for name in copied:
        _redirect_copy(worktree / name, {checkout: worktree})
    return copied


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


def _redirect_copy(path: Path, moves: dict[Path, Path]) -> None:
    """Links, scripts, editable installs and dotenv files may name the place that they came from."""
    if path.is_symlink():
        target = os.readlink(path)
        if (moved := redirect(target, moves)) != target:
            path.unlink()
            path.symlink_to(moved)
    elif path.is_dir():
        for child in path.iterdir():
            _redirect_copy(child, moves)
    elif (
        path.parent.name in ("bin", ".bin")
        or path.name.startswith(".env")
        or EDITABLE_FILE.fullmatch(path.name)
    ):
        text = read_script(path)
        if text and redirect(text.removeprefix("#!"), moves) != text.removeprefix("#!"):
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
            path.write_bytes(os.fsencode(redirect_script(text, moves)))


def _is_among(name: str, names: set[str]) -> bool:
    """Whether it is one of them, or lies in one."""
    path = PurePosixPath(name)
    return any(str(each) in names or f"{each}/" in names for each in (path, *path.parents))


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
