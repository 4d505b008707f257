"""Finds the user's git hooks, and gives a worktree the untracked files that they need."""

import os
import shutil
from pathlib import Path

from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder

MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
COMMIT_HOOKS = ("pre-commit", *MESSAGE_HOOKS)
_PACKAGES = "node_modules"


def hooks_in(folder: Path) -> list[str]:
    """Those that autopilot runs."""
    return [name for name in (*COMMIT_HOOKS, "pre-push") if os.access(folder / name, os.X_OK)]


class HookFinder:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._common: Path | None = None
        self._setting: tuple[int, str | None] | None = None

    async def folder(self, worktree: PooledWorktree | None = None) -> Path:
        """Where the hooks of a worktree are, or those of the user's checkout."""
        path = await self._path(worktree)
        if worktree and hooks_in(worktree.path / path):
            return worktree.path / path
        return self._repo.checkout / path

    async def missing_files(self, worktree: PooledWorktree, *, packages: bool) -> list[str]:
        """What hooks find in the user's checkout and the worktree lacks, such as `.husky/_/`."""
        path, checkout = await self._path(worktree), self._repo.checkout
        if not (hooks_in(worktree.path / path) or hooks_in(checkout / path)):
            return []
        names = [_PACKAGES] if packages and (checkout / _PACKAGES).is_dir() else []
        if path.parts and not path.is_absolute() and not {"..", ".git"} & {*path.parts}:
            folder = path.parent if path.parts[1:] and path.name == "_" else path  # husky's stubs
            listed = await self._repo.git("ls-files", "-z", "--others", "--", f":(literal){folder}")
            names += [name for name in listed.split("\0") if (checkout / name).is_file()]
        root = worktree.path.resolve()
        return [
            name
            for name in names
            if not os.path.lexists(root / name) and (root / name).resolve().is_relative_to(root)
        ]

    def provide(self, worktree: PooledWorktree, names: list[str]) -> None:
        """They are untracked, so they are gone before the next job starts."""
        for name in names:
            source, target = self._repo.checkout / name, worktree.path / name
            if os.path.lexists(target):
                continue
            if name == _PACKAGES:
                target.symlink_to(source)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)

    async def _path(self, worktree: PooledWorktree | None) -> Path:
        """`core.hooksPath`, which may be relative to the top of a worktree, or git's default."""
        if worktree and (installed := await self._set_by_setup(worktree)):
            return Path(installed)
        self._common = self._common or await common_folder(self._repo)
        written = (self._common / "config").stat().st_mtime_ns  # a person may install hooks
        if not self._setting or self._setting[0] != written:
            self._setting = written, await self._repo.config("core.hooksPath", "--type=path")
        if worktree and hooks_in(worktree.private.after_setup / "hooks"):
            return Path(self._setting[1] or worktree.private.folder / "hooks")
        return Path(self._setting[1] or self._common / "hooks")

    async def _set_by_setup(self, worktree: PooledWorktree) -> str | None:
        config = worktree.private.after_setup / "config"
        if not (config.is_file() and b"hookspath" in config.read_bytes().lower()):
            return None
        return await self._repo.config("core.hooksPath", "--type=path", f"--file={config}")
