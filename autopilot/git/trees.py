"""Merges and edits trees in an empty folder, where the checkout's index and attributes are not."""

import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from autopilot.core.base import Sha
from autopilot.git.command import Git
from autopilot.git.repository import MergedTree, Repository
from autopilot.git.worktrees import common_folder

_PLAIN_INDEX = {
    **dict.fromkeys(("core.fsmonitor", "core.sparseCheckout", "core.splitIndex"), "false"),
    "core.hooksPath": os.devnull,
}


async def merge_as_text(repo: Repository, ours: Sha, theirs: Sha, since: Sha | None) -> MergedTree:
    """With none of the repository's merge drivers, as a forge merges."""
    async with _in_empty_folder(repo) as git:
        return await repo.merge_tree(ours, theirs, since=since, git=git)


async def merge_as_union(repo: Repository, ours: Sha, theirs: Sha, since: Sha | None) -> MergedTree:
    """Keeps the lines of both, theirs first. Binary, deleted and renamed files still conflict."""
    if since:
        theirs = await repo.scratch_commit(await repo.tree(theirs), since)
    async with _in_empty_folder(repo) as git:
        (git.folder / ".gitattributes").write_text("* merge=union\n")
        return await repo.merge_tree(theirs, ours, git=git)


async def with_union_attribute(repo: Repository, commit: Sha, paths: Collection[str]) -> set[str]:
    """Those to which the commit's own .gitattributes gives `merge=union`."""
    if not paths:
        return set()
    async with _in_empty_folder(repo) as git:
        await git("read-tree", commit)
        asked = "".join(f"{path}\0" for path in paths)
        found = await git("check-attr", "--cached", "-z", "--stdin", "merge", stdin=asked)
    fields = found.split("\0")
    return {path for path, how in zip(fields[::3], fields[2::3], strict=False) if how == "union"}


async def entries(repo: Repository, tree: Sha, paths: Collection[str]) -> dict[str, str]:
    """The mode, type and id of each of these files that the tree has."""
    if not paths:
        return {}
    literal = {"GIT_LITERAL_PATHSPECS": "1"}
    listing = await repo.git("ls-tree", "-r", "-z", tree, "--", *paths, env=literal)
    lines = (line.partition("\t") for line in listing.split("\0"))
    return {path: entry for entry, _, path in lines if path in paths}


async def with_files_of(repo: Repository, tree: Sha, source: Sha, paths: Collection[str]) -> Sha:
    """`tree`, with these files as `source` has them or lacks them."""
    if not paths:
        return tree
    found, removed = await entries(repo, source, paths), f"0 {'0' * len(tree)}"
    async with _in_empty_folder(repo) as git:
        await git("read-tree", tree)
        lines = "".join(f"{found.get(path, removed)}\t{path}\0" for path in paths)
        await git("update-index", "-z", "--index-info", stdin=lines)
        return Sha(await git("write-tree", "--missing-ok"))  # a partial clone lacks blobs


@asynccontextmanager
async def _in_empty_folder(repo: Repository) -> AsyncIterator[Git]:
    common = await common_folder(repo)
    with TemporaryDirectory(prefix="autopilot-tree-") as folder:
        env = {"GIT_DIR": str(common), "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": f"{folder}/index"}
        yield Git(Path(folder), env=env, config=_PLAIN_INDEX)
