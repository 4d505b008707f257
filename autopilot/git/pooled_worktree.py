"""Checks out and snapshots a pooled worktree, which the last job may have left in any state.

Nothing that a job can write is trusted: not the `.git` file, not HEAD, not the index. A copy of
the index as it was checked out is kept elsewhere, and every comparison starts from that.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from autopilot.core.base import Sha
from autopilot.git.command import Git, GitError
from autopilot.git.repository import Repository
from autopilot.git.worktrees import (
    UPDATE_SUBMODULES,
    begin_worktree,
    checkout_config,
    delete,
    read_gitmodules,
    remove_worktree,
    repair_worktrees,
    uses_lfs,
)

# Each of these lets git skip looking at a file, or spreads the index over several.
_CHECK_EVERY_FILE = {
    **dict.fromkeys(("core.fsmonitor", "core.untrackedCache", "core.ignoreStat"), "false"),
    **dict.fromkeys(("core.sparseCheckout", "core.splitIndex"), "false"),
    "core.trustctime": "true",
    "core.checkStat": "default",
}


class PooledWorktree:
    def __init__(
        self, repo: Repository, common: Path, path: Path, index: Path, env: Mapping[str, str]
    ) -> None:
        """`index` is where the trusted copy is kept. `env` goes to every git command."""
        self.path = path
        self.common = common
        self.entry = common / "worktrees" / path.name
        self.config = checkout_config() | _CHECK_EVERY_FILE
        self._repo = repo
        self._index = index
        self._snapshot_index = index.with_suffix(".draft")
        self._env = {**env, "GIT_WORK_TREE": str(path)}

    async def check_out(self, commit: Sha) -> None:
        """Makes every tracked file what the commit says. Untracked ones are left to the caller."""
        if not self.is_trusted():
            await self._make(commit)
        self.reset_git_files(commit, self._index)
        self._index.unlink(missing_ok=True)  # if this is cut short, the next one starts afresh
        await Git(self.path)(
            *("read-tree", "--reset", "-u", "--no-recurse-submodules", commit),
            env=self._env | {"GIT_DIR": str(self.entry), "GIT_LFS_SKIP_SMUDGE": "1"},
            config=self.config,
        )
        await self._detach_reftable(commit)
        self.trust_index()

    def downloads(self) -> list[tuple[str, ...]]:
        """The commands that complete a checkout. They may take long, and may need a network."""
        commands: list[tuple[str, ...]] = []
        if (self.path / ".gitmodules").exists():
            clean = ("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")
            commands += [("git", *UPDATE_SUBMODULES, "--force"), ("git", *clean)]
        if uses_lfs(self.common, self.path):
            commands.append(("git", "lfs", "pull"))
        return commands

    def is_trusted(self) -> bool:
        """Whether a checkout was completed here."""
        return self._index.exists() and self.path.is_dir()

    def trust_index(self) -> None:
        # With its time, by which git knows the files that changed in the second it was written.
        shutil.copy2(self.entry / "index", self._snapshot_index)
        self._snapshot_index.replace(self._index)

    def distrust(self) -> None:
        """The next checkout starts from an empty folder."""
        self._index.unlink(missing_ok=True)

    def reset_git_files(self, head: Sha, index: Path | None = None) -> None:
        """Puts git's own files in order: no merge, rebase, lock or branch is left."""
        files = {
            self.path / ".git": f"gitdir: {self.entry}",
            self.entry / "gitdir": str(self.path / ".git"),
            self.entry / "commondir": "../..",
        }
        kept = {"gitdir", "commondir", "HEAD", "index", "modules"}
        if (self.common / "reftable").is_dir():
            kept |= {"reftable", "refs"}
        else:
            files[self.entry / "HEAD"] = head
        self.entry.mkdir(parents=True, exist_ok=True)
        for child in self.entry.iterdir():
            if child.name not in kept or child.is_symlink():
                delete(child)
        for file, text in files.items():
            _restore(file, os.fsencode(text + "\n"))
        if index and index.exists():
            _restore(self.entry / "index", index.read_bytes())
            shutil.copystat(index, self.entry / "index")

    def release_branch(self, head: Sha) -> None:
        """Lets go of any branch that the job switched to."""
        if self.is_trusted():
            self.reset_git_files(head)

    async def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it is one name, ending in a slash."""
        return await self._list("--others", "--directory")

    async def modified(self) -> list[str]:
        return await self._list("--modified")

    async def ignored(self, names: Iterable[str]) -> set[str]:
        if not (listed := "".join(f"./{name}\0" for name in names)):
            return set()
        check = ("check-ignore", "--no-index", "-z", "--stdin")
        found = await self._git(self._index).query(*check, stdin=listed) or ""
        return {name.removeprefix("./") for name in found.split("\0")[:-1]}

    async def snapshot(
        self,
        commit: Sha,
        wanted: Callable[[str], bool],
        git_folders: Path,
        *,
        like: Sha | None = None,
    ) -> Sha:
        """The tree of `commit`, which was checked out here, with the wanted changes since.

        New and ignored files count as they would for `git add --all`. With `like`, an earlier
        snapshot, a new file counts only if that has it or it was staged, as after a hook.
        """
        if like:
            differing = ("diff-tree", "-r", "-z", "--name-only", commit, like)
            earlier = (await self._git(self._index)(*differing)).split("\0")[:-1]
            names = [*await self.modified(), *earlier]
        else:
            names = await self._changed(wanted, git_folders)
        staged, untracked = await self._staged_and_untracked()
        # In order, so that a file goes before a folder of the same name comes.
        names = [n for n in sorted({*names, *staged}) if wanted(n) and self._reachable(n)]
        delete(self._snapshot_index.with_suffix(".draft.lock"))
        shutil.copy2(self._index, self._snapshot_index)
        if not names and not untracked:
            return await self._repo.tree(commit)
        for paths, action in ((names, "--remove"), (untracked, "--force-remove")):
            if paths:
                update = ("update-index", "--add", "--replace", action, "-z", "--stdin")
                await self._git(self._snapshot_index)(
                    *update, stdin="".join(f"{p}\0" for p in paths)
                )
        return Sha(await self._git(self._snapshot_index)("write-tree"))

    async def stage_snapshot(self, parent: Sha) -> None:
        """Prepares for a git hook: the last snapshot is staged, on top of `parent`."""
        self.reset_git_files(parent, self._snapshot_index)
        await self._detach_reftable(parent)

    async def _make(self, commit: Sha) -> None:
        self.distrust()
        if self.path.exists() or self.entry.exists():
            await repair_worktrees(self._repo)
            await remove_worktree(self._repo, self.path)
        async with self._repo.lock:
            delete(self.entry)  # git would give a new entry another name
            await begin_worktree(self._repo, self.path, commit)
            (self.entry / "locked").unlink()

    async def _detach_reftable(self, head: Sha) -> None:
        if (self.common / "reftable").is_dir():  # HEAD is no plain file there
            await Git(self.path)("update-ref", "--no-deref", "HEAD", head, config=self.config)

    async def _changed(self, wanted: Callable[[str], bool], git_folders: Path) -> list[str]:
        """A nested repository counts as its files. Its git folder moves to `git_folders`."""
        while True:
            names = await self._list("--modified", "--others", "--exclude-standard")
            nested = {name[:-1] for name in names if name.endswith("/") and wanted(name)}
            if nested:
                nested -= {*(await read_gitmodules(self._repo, self.path, "path")).values()}
            if not nested:
                return [name.rstrip("/") for name in names]
            for name in nested:
                (git_folders / name).mkdir(parents=True, exist_ok=True)
                delete(git_folders / name / ".git")
                shutil.move(self.path / name / ".git", git_folders / name / ".git")

    async def _staged_and_untracked(self) -> tuple[list[str], list[str]]:
        """What only the job's index can tell: `git add --force`, and `git rm --cached`."""
        theirs = self.entry / "index"
        if not theirs.is_file() or theirs.read_bytes() == self._index.read_bytes():
            return [], []
        try:
            now = set(await self._list("--cached", index=theirs))
        except GitError as error:
            if error.result.code < 0:  # git was killed, which says nothing about the index
                raise
            return [], []  # the job wrecked its index; its files are saved all the same
        before = set(await self._list("--cached"))
        files = [name for name in now - before if not _is_folder(self.path / name)]
        dropped = (name for name in before - now if self._reachable(name))
        return files, list(await self.ignored(dropped))

    def _reachable(self, name: str) -> bool:
        """git refuses a path below a link. Adding the link drops what was tracked there."""
        return not any((self.path / folder).is_symlink() for folder in PurePosixPath(name).parents)

    async def _list(self, *kinds: str, index: Path | None = None) -> list[str]:
        return (await self._git(index or self._index)("ls-files", "-z", *kinds)).split("\0")[:-1]

    def _git(self, index: Path) -> Git:
        env = self._env | {"GIT_DIR": str(self.common), "GIT_INDEX_FILE": str(index)}
        return Git(self.path, env=env, config=self.config)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _restore(file: Path, content: bytes) -> None:
    """By rename, since a `fetch` elsewhere reads every worktree's files."""
    if file.is_symlink() or not file.is_file():
        delete(file)
    elif file.read_bytes() == content:
        return
    fresh = file.with_name(file.name + ".new")
    delete(fresh)
    fresh.write_bytes(content)
    fresh.replace(file)
