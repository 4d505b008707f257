"""Reads commits with their messages and the paths that they change, in one git command."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.git.repository import Repository


@dataclass(frozen=True)
class LoggedCommit:
    id: Sha
    message: str
    paths: frozenset[str]


async def read_commits(repo: Repository, ids: Collection[str]) -> list[LoggedCommit]:
    """Those of them that this clone has."""
    options = ("--no-walk", "--ignore-missing", "--diff-merges=first-parent")
    return await _log(repo, *options, revisions=ids) if ids else []


async def commits_after(repo: Repository, start: str, tip: Sha) -> list[LoggedCommit]:
    """The newest first. A merge is listed for each parent, since it may drop either's work."""
    return await _log(repo, "--topo-order", "--diff-merges=separate", revisions=[tip, f"^{start}"])


async def _log(repo: Repository, *options: str, revisions: Collection[str]) -> list[LoggedCommit]:
    # No path is empty, so two NULs in a row can only begin a commit.
    format = ("-z", "--format=%x00%x00%H %B", "--name-only", "--no-show-signature", "--no-renames")
    output = await repo.git("log", *options, *format, "--stdin", stdin="\n".join([*revisions, ""]))
    commits = []
    for entry in re.split(r"\0{2,}", output)[1:]:
        header, _, paths = entry.partition("\0")
        id, _, message = header.partition(" ")
        names = frozenset(filter(None, paths.removeprefix("\n").split("\0")))
        commits.append(LoggedCommit(Sha(id), message, names))
    return commits
