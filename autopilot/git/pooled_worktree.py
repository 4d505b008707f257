"""Checks out and snapshots a pooled worktree, which the last job may have left in any state.

The job has a private repository, and nothing that it can write is trusted. Files are written and
read through the user's repository, with an index that is kept elsewhere, as it was checked out.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from autopilot.core.base import Sha
from autopilot.core.job_refs import JobRefs
from autopilot.git.command import Git, GitError
from autopilot.git.huge_files import set_aside_huge_files
from autopilot.git.private_repository import PLAIN_INDEX, PrivateRepository
from autopilot.git.repository import Repository
from autopilot.git.untouched import untouched
from autopilot.git.user_files import UserFiles
from autopilot.git.worktrees import (
    UPDATE_SUBMODULES,
    checkout_config,
    delete,
    read_gitmodules,
    remove_worktree,
    uses_lfs,
)

_CHECK_EVERY_FILE = {
    **PLAIN_INDEX,
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "sparse.expectFilesOutsideOfPatterns": "false",
}


class _Entry(NamedTuple):
    hidden: bool  # by a sparse checkout
    executable: bool


@dataclass(frozen=True)
class _Staged:
    """What only the job's index can tell."""

    added: list[str] = field(default_factory=list)  # as by `git add --force`
    removed: list[str] = field(default_factory=list)  # as by `git rm --cached`
    hidden: set[str] = field(default_factory=set)  # by a sparse checkout, and so not deleted
    modes: dict[str, str] = field(default_factory=dict)  # where git does not look at the files'


class PooledWorktree:
    def __init__(
        self,
        repo: Repository,
        user: UserFiles,
        path: Path,
        index: Path,
        refs: JobRefs,
        env: Mapping[str, str],
    ) -> None:
        """`index` is where the trusted copy is kept. `env` goes to every git command."""
        self.path = path
        self.user = user
        self.refs = refs
        self.private = PrivateRepository(index.with_suffix(".git"), path, user)
        self.config = checkout_config() | _CHECK_EVERY_FILE
        self._repo = repo
        self._index = index
        self._snapshot_index = index.with_suffix(".draft")
        self._env = {**env, "GIT_WORK_TREE": str(path), "GIT_DIR": str(user.own)}
        # Release 1 made it a worktree of the user's repository, and its job may still be running.
        self._released_entry = user.common / "worktrees" / path.name

    async def check_out(self, commit: Sha) -> None:
        """Makes every tracked file what the commit says. Untracked ones are left to the caller."""
        delete(self._snapshot_index.with_suffix(".draft.lock"))
        if self.is_trusted() and not self._released_entry.exists():
            self._index.replace(self._snapshot_index)  # if cut short, the next starts afresh
        else:
            await self.remove()
            self.path.mkdir(parents=True)
        git = self._git(self._snapshot_index)
        await git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        if self.user.sparse and (base := self.refs.base):  # a check must see the whole change
            changed = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base, commit)
            write = ("checkout-index", "--force", "--index", "--ignore-skip-worktree-bits")
            await git(*write, "-z", "--stdin", stdin=await git(*changed))
        self._rebuild(commit, self._snapshot_index)
        self._snapshot_index.replace(self._index)

    async def remove(self) -> None:
        self.distrust()
        self._snapshot_index.unlink(missing_ok=True)
        await remove_worktree(self._repo, self.path)
        self.private.remove()

    def downloads(self) -> list[tuple[str, ...]]:
        """The commands that complete a checkout. They may take long, and may need a network."""
        commands: list[tuple[str, ...]] = []
        if (self.path / ".gitmodules").exists():
            clean = ("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")
            commands += [("git", *UPDATE_SUBMODULES, "--force"), ("git", *clean)]
        if uses_lfs(self.user.common, self.path):
            commands.append(("git", "lfs", "pull"))
        return commands

    def is_trusted(self) -> bool:
        """Whether a checkout was completed here."""
        return self._index.exists() and self.path.is_dir()

    def trust_index(self) -> None:
        # With its time, by which git knows the files that changed in the second it was written.
        shutil.copy2(self.private.entry / "index", self._snapshot_index)
        self._snapshot_index.replace(self._index)

    def distrust(self) -> None:
        """The next checkout starts from an empty folder."""
        self._index.unlink(missing_ok=True)

    async def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it is one name, ending in a slash."""
        return await self._list("--others", "--directory")

    async def tracked(self, names: Iterable[str]) -> list[str]:
        """The files that were checked out at these paths, or below them."""
        return await self._list("--cached", "--", *(f":(literal){name}" for name in names))

    async def modified(self) -> list[str]:
        names = await self._list("--modified")
        return sorted({*names} - await untouched(self._git(self._index), names))

    async def untracked_and_ignored(self) -> list[str]:
        return await self._list("--others", "--ignored", "--exclude-standard", "--directory")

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
        aside: Path,
        *,
        like: Sha | None = None,
        forced: Iterable[str] = (),
    ) -> Sha:
        """The tree of `commit`, which was checked out here, with the wanted changes since.

        New and ignored files count as they would for `git add --all`. With `like`, an earlier
        snapshot, a new file counts only if that has it or it was staged, as after a hook.
        What cannot be committed moves to the folder `aside`.
        """
        if like:
            differing = ("diff-tree", "-r", "-z", "--name-only", commit, like)
            earlier = (await self._git(self._index)(*differing)).split("\0")[:-1]
            names = [*await self.modified(), *earlier]
        else:
            names = await self._changed(wanted, aside / "nested")
        its = await self._from_its_index()
        # In order, so that a file goes before a folder of the same name comes.
        names = sorted({*names, *its.added, *forced} - its.hidden)
        names = [name for name in names if wanted(name) and self._reachable(name)]
        delete(self._snapshot_index.with_suffix(".draft.lock"))
        shutil.copy2(self._index, self._snapshot_index)
        if not (names or its.removed or its.modes):
            return await self._repo.tree(commit)
        git = self._git(self._snapshot_index)
        await set_aside_huge_files(git, commit, names, aside / "too-large")
        for action, paths in (
            ("--remove", names),
            ("--force-remove", its.removed),
            *((f"--chmod={how}", [name]) for name, how in its.modes.items() if wanted(name)),
        ):
            if paths:
                update = ("update-index", "--add", "--replace", action, "-z", "--stdin")
                await git(*update, stdin="".join(f"{path}\0" for path in paths))
        return Sha(await git("write-tree"))

    async def stage_snapshot(self, parent: Sha, *merged: Sha) -> None:
        """Prepares for a git hook: the last snapshot is staged, on top of `parent`."""
        self._rebuild(parent, self._snapshot_index)
        self.private.restore_setup()
        if merged:
            (self.private.entry / "MERGE_HEAD").write_text("".join(f"{id}\n" for id in merged))

    async def replace_snapshot(self, tree: Sha, parent: Sha) -> None:
        """Turns the files of the last snapshot into those of `tree`."""
        git = self._git(self._snapshot_index, smudge=True)
        await git("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        await self.stage_snapshot(parent)

    def _rebuild(self, head: Sha, index: Path) -> None:
        self.private.rebuild(head, self.refs.branch, self.refs.at_base, index)

    async def _changed(self, wanted: Callable[[str], bool], git_folders: Path) -> list[str]:
        """A nested repository counts as its files. Its git folder moves to `git_folders`."""
        while True:
            tagged = await self._list("-t", "--modified", "--others", "--exclude-standard")
            names = [name[2:] for name in tagged if not self._is_own_worktree(name[2:])]
            nested = {name[:-1] for name in names if name.endswith("/") and wanted(name)}
            if nested:
                nested -= {*(await read_gitmodules(self._repo, self.path, "path")).values()}
            if not nested:
                modified = [name[2:] for name in tagged if not name.startswith("?")]
                same = await untouched(self._git(self._index), modified)
                return [name.rstrip("/") for name in names if name not in same]
            for name in nested:
                (git_folders / name).mkdir(parents=True, exist_ok=True)
                delete(git_folders / name / ".git")
                shutil.move(self.path / name / ".git", git_folders / name / ".git")

    def _is_own_worktree(self, name: str) -> bool:
        """One that the job added, as to compare with the base."""
        link = self.path / name / ".git"
        return (
            name.endswith("/")
            and link.is_file()
            and os.fsencode(self.private.entry.parent) in link.read_bytes()
        )

    async def _from_its_index(self) -> _Staged:
        entry = self.private.entry if self.private.folder.exists() else self._released_entry
        theirs = entry / "index"
        if not theirs.is_file() or theirs.read_bytes() == self._index.read_bytes():
            return _Staged()
        try:
            now = await self._entries(theirs)
        except GitError as error:
            if error.result.code < 0:  # git was killed, which says nothing about the index
                raise
            return _Staged()  # the job wrecked its index; its files are saved all the same
        before = await self._entries(self._index)
        dropped = {name for name in before.keys() - now.keys() if self._reachable(name)}
        shown = {n for n, entry in now.items() if before.get(n, entry).hidden and not entry.hidden}
        gone = {name for name in dropped | shown if not os.path.lexists(self.path / name)}
        modes = {
            name: "+x" if entry.executable else "-x"
            for name, entry in ({} if self.user.sees_modes else now).items()
            if entry.executable != (name in before and before[name].executable)
            and (self.path / name).is_file()
        }
        return _Staged(
            added=[name for name in now.keys() - before.keys() if not _is_folder(self.path / name)],
            removed=[*gone, *await self.ignored(dropped - gone)],
            hidden={n for n, e in now.items() if e.hidden and not os.path.lexists(self.path / n)},
            modes=modes,
        )

    async def _entries(self, index: Path) -> dict[str, _Entry]:
        rows = (row.partition("\t") for row in await self._list("-t", "--stage", index=index))
        return {name: _Entry(about[0] == "S", about[2:8] == "100755") for about, _, name in rows}

    def _reachable(self, name: str) -> bool:
        """git refuses a path below a link. Adding the link drops what was tracked there."""
        return not any((self.path / folder).is_symlink() for folder in PurePosixPath(name).parents)

    async def _list(self, *kinds: str, index: Path | None = None) -> list[str]:
        return (await self._git(index or self._index)("ls-files", "-z", *kinds)).split("\0")[:-1]

    def _git(self, index: Path, *, smudge: bool = False) -> Git:
        """With the user's config and filters, and no way to their index or refs."""
        env = {"GIT_INDEX_FILE": str(index), "GIT_LFS_SKIP_SMUDGE": str(int(not smudge))}
        return Git(self.path, env=self._env | env, config=self.config)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
