"""Finds the user's git hooks, and gives a worktree the untracked files that they need."""

import os
import shutil
from pathlib import Path

from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder, delete

MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
COMMIT_HOOKS = ("pre-commit", *MESSAGE_HOOKS)
_PACKAGES = "node_modules"
# Stands in for `.git`, which is a file in a worktree. A hook that finds the top from its own path,
# or that is a link to a tracked script, would otherwise work in the user's checkout.
_GIT_FOLDER = ".autopilot-git"


def hooks_in(folder: Path) -> list[str]:
    """Those that autopilot runs."""
    return [name for name in (*COMMIT_HOOKS, "pre-push") if os.access(folder / name, os.X_OK)]


class HookFinder:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._common: Path | None = None
        self._setting: tuple[int, str | None] | None = None

    async def in_checkout(self) -> list[str]:
        self._common = self._common or await common_folder(self._repo)
        written = (self._common / "config").stat().st_mtime_ns  # a person may install hooks
        if not self._setting or self._setting[0] != written:
            self._setting = written, await self._repo.config("core.hooksPath", "--type=path")
        return hooks_in(self._repo.checkout / (self._setting[1] or self._common / "hooks"))

    async def folder(self, worktree: PooledWorktree) -> Path:
        """Where its hooks are, once it has been given its missing files."""
        return worktree.path / (await self._path(worktree) or Path(_GIT_FOLDER, "hooks"))

    async def missing_helpers(self, worktree: PooledWorktree) -> list[str]:
        """The untracked files of a hooks folder in the checkout, such as `.husky/_/`."""
        path, checkout = await self._path(worktree), self._repo.checkout
        if not (path and path.parts) or path.is_absolute() or ".." in path.parts:
            return []
        folder = path.parent if path.parts[1:] and path.name == "_" else path  # husky's stubs
        listed = await self._repo.git("ls-files", "-z", "--others", "--", f":(literal){folder}")
        return _lacking(worktree, [n for n in listed.split("\0") if (checkout / n).is_file()])

    async def missing_files(self, worktree: PooledWorktree, *, packages: bool) -> list[str]:
        """All that hooks find in the user's checkout and the worktree lacks."""
        names, checkout = await self.missing_helpers(worktree), self._repo.checkout
        if path := await self._path(worktree):
            has_hooks = hooks_in(worktree.path / path) or hooks_in(checkout / path)
        elif has_hooks := [f.name for f in _default_hooks(worktree) if f.suffix != ".sample"]:
            names.append(_GIT_FOLDER)
        if packages and has_hooks:
            found = await self._repo.git("ls-files", "-z", "--", ":(glob)**/package.json")
            folders = {str(Path(name).with_name(_PACKAGES)) for name in found.split("\0")[:-1]}
            names += _lacking(
                worktree, [f for f in {_PACKAGES, *folders} if (checkout / f).is_dir()]
            )
        return names

    def provide(self, worktree: PooledWorktree, names: list[str]) -> None:
        """They are untracked, so they are gone before the next job starts."""
        for name in names:
            source, target = self._repo.checkout / name, worktree.path / name
            delete(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if name == _GIT_FOLDER:
                self._copy_default_hooks(worktree, target)
            elif target.name == _PACKAGES:  # a hook may empty it, as `npm ci` does
                target.mkdir()
                for package in source.iterdir():
                    (target / package.name).symlink_to(package)
            else:
                shutil.copy2(source, target)

    def _copy_default_hooks(self, worktree: PooledWorktree, git_folder: Path) -> None:
        (git_folder / "hooks").mkdir(parents=True)
        (git_folder / ".gitignore").write_text("*\n")
        for file in _default_hooks(worktree):
            copy = git_folder / "hooks" / file.name
            delete(copy)
            if file.is_symlink():
                copy.symlink_to(self._link_target(worktree, file, copy))
            elif file.is_dir():
                shutil.copytree(file, copy, ignore_dangling_symlinks=True)
            elif file.suffix != ".sample":
                shutil.copy(file, copy)

    def _link_target(self, worktree: PooledWorktree, link: Path, copy: Path) -> Path:
        """The worktree's version of a script, if it has one."""
        real, checkout = link.resolve(), self._repo.checkout.resolve()
        moved = worktree.path / real.relative_to(checkout) if checkout in real.parents else real
        return next((p for p in (moved, real) if p.exists()), copy.parent / link.readlink())

    async def _path(self, worktree: PooledWorktree) -> Path | None:
        """`core.hooksPath` as `setup` left it."""
        config = worktree.private.after_setup / "config"
        if not (config.is_file() and b"hookspath" in config.read_bytes().lower()):
            return None if config.is_file() else worktree.user.hooks_path
        value = await self._repo.config("core.hooksPath", "--type=path", f"--file={config}")
        return Path(value) if value else None


def _default_hooks(worktree: PooledWorktree) -> list[Path]:
    """The user's, and then those that `setup` installed."""
    folders = worktree.user.common / "hooks", worktree.private.after_setup / "hooks"
    return [file for folder in folders for file in sorted(folder.glob("*"))]


def _lacking(worktree: PooledWorktree, names: list[str]) -> list[str]:
    root = worktree.path.resolve()
    return [
        name
        for name in names
        if not os.path.lexists(root / name) and (root / name).resolve().is_relative_to(root)
    ]
