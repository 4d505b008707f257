"""Finds the user's git hooks, and gives a worktree the untracked files that they need."""

import os
import shutil
from pathlib import Path

from autopilot.core.ignored_files import DEPENDENCY_FOLDERS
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
        return await _lacking(worktree, [n for n in listed.split("\0") if (checkout / n).is_file()])

    async def missing_files(self, worktree: PooledWorktree, *, packages: bool) -> list[str]:
        """All that hooks find in the user's checkout and the worktree lacks."""
        names, checkout = await self.missing_helpers(worktree), self._repo.checkout
        if path := await self._path(worktree):
            has_hooks = hooks_in(worktree.path / path) or hooks_in(checkout / path)
        elif has_hooks := [str(name) for name in _default_hooks(worktree)]:
            names += [_GIT_FOLDER, *await _lacking(worktree, self._linked_scripts(worktree))]
        if packages and has_hooks:
            found = await self._repo.git("ls-files", "-z", "--", ":(glob)**/package.json")
            folders = {str(Path(name).with_name(_PACKAGES)) for name in found.split("\0")[:-1]}
            names += await _lacking(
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
            elif target.name == _PACKAGES:
                _link_packages(source, target)
            else:
                shutil.copy2(source, target)

    def _copy_default_hooks(self, worktree: PooledWorktree, git_folder: Path) -> None:
        (git_folder / ".git").mkdir(parents=True)  # by that name, a hook's searches pass them over
        (git_folder / "hooks").symlink_to(".git")
        (git_folder / ".gitignore").write_text("*\n")
        for name, file in _default_hooks(worktree).items():
            copy = git_folder / "hooks" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink():
                copy.symlink_to(self._link_target(worktree, file))
            else:
                shutil.copy(file, copy)

    def _link_target(self, worktree: PooledWorktree, link: Path) -> Path:
        """The worktree's version of a script. An installed program needs what lies around it."""
        real, hooks = link.resolve(), (worktree.user.common / "hooks").resolve()
        if real.is_relative_to(hooks):
            return worktree.path / _GIT_FOLDER / "hooks" / real.relative_to(hooks)
        if script := self._script_in_checkout(link):
            return worktree.path / script
        return real if real.exists() else link.readlink()

    def _linked_scripts(self, worktree: PooledWorktree) -> list[str]:
        links = (file for file in _default_hooks(worktree).values() if file.is_symlink())
        return [
            name for link in links if link.is_file() and (name := self._script_in_checkout(link))
        ]

    def _script_in_checkout(self, link: Path) -> str | None:
        real, checkout = link.resolve(), self._repo.checkout.resolve()
        path = real.relative_to(checkout) if checkout in real.parents else None
        return str(path) if path and {".git", *DEPENDENCY_FOLDERS}.isdisjoint(path.parts) else None

    async def _path(self, worktree: PooledWorktree) -> Path | None:
        """`core.hooksPath` as `setup` left it."""
        config = worktree.private.after_setup / "config"
        if not (config.is_file() and b"hookspath" in config.read_bytes().lower()):
            return None if config.is_file() else worktree.user.hooks_path
        value = await self._repo.config("core.hooksPath", "--type=path", f"--file={config}")
        return Path(value) if value else None


def _default_hooks(worktree: PooledWorktree) -> dict[Path, Path]:
    """Each file or link by its path in the folder. What `setup` installed goes over the user's."""
    return {
        file.relative_to(folder): file
        for folder in (worktree.user.common / "hooks", worktree.private.after_setup / "hooks")
        for file in folder.rglob("*")
        if file.suffix != ".sample" and (file.is_symlink() or file.is_file())
    }


def _link_packages(source: Path, target: Path) -> None:
    """One by one, since a hook may empty the folder, as `npm ci` does, or keep a cache there."""
    target.mkdir()
    for entry in source.iterdir():
        if entry.name.startswith(("@", ".bin")) and entry.is_dir():
            _link_packages(entry, target / entry.name)
        elif not entry.name.startswith((".cache", ".vite", ".tmp")):
            (target / entry.name).symlink_to(entry)


async def _lacking(worktree: PooledWorktree, names: list[str]) -> list[str]:
    """Not those that the job has deleted."""
    root = worktree.path.resolve()
    absent = [
        name
        for name in dict.fromkeys(names)
        if not os.path.lexists(root / name) and (root / name).resolve().is_relative_to(root)
    ]
    tracked = await worktree.tracked(absent) if absent else []
    return [name for name in absent if not any(f"{t}/".startswith(f"{name}/") for t in tracked)]
