"""How much of a change a commit holds, judged by content and with no regard to history."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from autopilot.core.base import Sha
from autopilot.git.repository import Repository

LITERAL_PATHS = {"GIT_LITERAL_PATHSPECS": "1"}
_MAX_PATHS = 200
_MAX_PATCH_BYTES = 10_000_000

# "whole" if making the change would do nothing, and "absent" if undoing it would.
Presence = Literal["whole", "edited", "absent"]


@dataclass(frozen=True)
class CommitRange:
    """The change from one commit to another."""

    before: Sha
    after: Sha
    paths: frozenset[str]


async def read_range(repo: Repository, before: Sha, after: Sha) -> CommitRange:
    return CommitRange(before, after, frozenset(await repo.changed_paths(before, after)))


async def presence(repo: Repository, change: CommitRange, commit: Sha) -> Presence:
    if await _holds(repo, commit, change.before, change.after):
        return "whole"
    return "absent" if await _holds(repo, commit, change.after, change.before) else "edited"


async def _holds(repo: Repository, commit: Sha, before: Sha, after: Sha) -> bool:
    # Both get `before` as their only parent, so that no history has a say.
    change, now = [await repo.scratch_commit(await repo.tree(c), before) for c in (after, commit)]
    merged = await repo.merge_tree(change, now)
    return not merged.conflicts and merged.tree == await repo.tree(commit)


async def adds_most_of(repo: Repository, change: CommitRange, *command: str) -> bool:
    """Whether the patches that this git command prints add over half of the change's lines."""
    ours = await _added_lines(repo, "diff-tree", "-r", change.before, change.after)
    return 2 * len(ours & await _added_lines(repo, *command)) > len(ours)


async def is_undone_by(
    repo: Repository, change: CommitRange, others: Sequence[CommitRange]
) -> bool:
    """Whether between them they delete each of its files, or take back each of its lines."""
    others = [other for other in others if other.paths & change.paths]
    if change.paths.difference(*(other.paths for other in others)):
        return False
    deleted = [await repo.changed_paths(o.before, o.after, "--diff-filter=D") for o in others]
    if not (rest := change.paths.difference(*deleted)):
        return True

    async def added(before: Sha, after: Sha) -> set[str]:
        return await _added_lines(repo, "diff-tree", "-r", before, after, *pathspec(rest))

    put_in = await added(change.before, change.after)
    taken_out = await added(change.after, change.before)
    if not (put_in or taken_out):
        return False  # it changes a mode or a binary file, and lines say nothing of those
    for other in others:
        put_in -= await added(other.after, other.before)
        taken_out -= await added(other.before, other.after)
    return not (put_in or taken_out)


def pathspec(paths: Collection[str]) -> list[str]:
    """As many as fit a command line. They need LITERAL_PATHS."""
    return ["--", *sorted(paths)[:_MAX_PATHS]]


async def _added_lines(repo: Repository, command: str, *args: str) -> set[str]:
    options = ("-p", "-U0", "--no-ext-diff")
    patch = await repo.git(command, *options, *args, env=LITERAL_PATHS, max_bytes=_MAX_PATCH_BYTES)
    return set(re.findall(r"^\+(?!\+\+ )\s*(\S.*)", patch, re.MULTILINE))
