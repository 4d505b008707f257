"""What a person's worktree holds that no commit of this repository can keep."""

import filecmp
import os
import shutil
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path, PurePosixPath

from autopilot.core.base import Sha
from autopilot.git.command import Git
from autopilot.git.repository import Repository


async def work_in_other_repositories(repo: Repository, path: Path, *given: Sha | None) -> list[str]:
    """Nested repositories, and submodules with edits or with commits that are nowhere else.

    What the checkout and the `given` commits ask of a submodule came from elsewhere.
    """
    commits = list(filter(None, (await repo.resolve("HEAD"), *given)))
    return await _other_repositories(path, commits, prefix="")


async def _other_repositories(path: Path, given: list[Sha], prefix: str) -> list[str]:
    git = Git(path)
    untracked = await _listed(git, "--others", "--exclude-standard")
    found = [f"the nested repository {prefix}{name}" for name in untracked if name.endswith("/")]
    for name in await _submodules(git):
        folder, inner = path / name, Git(path / name)
        if not (folder / ".git").exists():
            if folder.is_dir() and any(folder.iterdir()):
                found.append(f"files in the submodule {prefix}{name}, which is not checked out")
            continue
        asked = [await git.query("rev-parse", "-q", "--verify", f"{c}:{name}") for c in given]
        known = [Sha(commit) for commit in asked if commit]
        elsewhere = ("--not", "--remotes", "--tags", *known)
        own = ("--ignore-missing", "HEAD", "--branches", "refs/stash")
        if await inner("status", "--porcelain", "--untracked-files=normal"):
            found.append(f"edits in the submodule {prefix}{name}")
        elif await inner("rev-list", "-1", *own, *elsewhere):
            found.append(f"commits in the submodule {prefix}{name} that are not pushed")
        else:
            found += await _other_repositories(folder, known, f"{prefix}{name}/")
    return found


async def move_ignored_files(
    path: Path, to: Path, original: Path, rebuilt: Collection[str]
) -> None:
    """All but the folders with a `rebuilt` name, and plain copies of what `original` has."""
    git = Git(path)
    for name in await _listed(git, "--others", "--ignored", "--exclude-standard", "--directory"):
        _move(PurePosixPath(name), path, to, original, rebuilt)
    for name in await _submodules(git):
        if (path / name / ".git").exists():
            await move_ignored_files(path / name, to / name, original / name, rebuilt)


async def pin_abandoned_commits(repo: Repository, path: Path, refs: str) -> bool:
    """Keeps what was committed on a detached HEAD and then left. True if there was any."""
    git = Git(path)
    log = await git.attempt("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "@")
    entries = [line.split(" ", 1) for line in log.out.splitlines()]  # the newest first
    left = {
        commit
        for (_, action), (commit, _) in pairwise(entries)
        if action.startswith(f"checkout: moving from {commit}")
    }
    reachable = ("--not", "--branches", "--remotes", "--tags", "--glob=refs/autopilot", "HEAD")
    lost = left.intersection((await git("rev-list", *left, *reachable)).split()) if left else ()
    for commit in lost:
        await repo.pin_ref(f"{refs}/{commit}", Sha(commit))
    return bool(lost)


def _move(
    name: PurePosixPath, root: Path, to: Path, original: Path, rebuilt: Collection[str]
) -> None:
    source, copy_of = root / name, original / name
    if source.is_dir() and not source.is_symlink():
        if name.name in rebuilt:
            return
        if not (source / ".git").exists():
            for child in os.listdir(source):
                _move(name / child, root, to, original, rebuilt)
            return
    elif source.is_file() and copy_of.is_file() and filecmp.cmp(source, copy_of):
        return
    if os.path.lexists(source):  # git may list a folder, and what is in it too
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, to / name)


async def _submodules(git: Git) -> list[str]:
    entries = (entry.partition("\t") for entry in await _listed(git, "--stage"))
    return [name for about, _, name in entries if about.startswith("160000 ")]


async def _listed(git: Git, *options: str) -> list[str]:
    return (await git("ls-files", "-z", *options)).split("\0")[:-1]
