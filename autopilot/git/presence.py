"""How much of a change a commit holds, judged by content and with no regard to history."""

import re
from dataclasses import dataclass
from enum import IntEnum

from autopilot.core.base import Sha
from autopilot.git.repository import Repository

LITERAL_PATHS = {"GIT_LITERAL_PATHSPECS": "1"}
_MAX_PATCH_BYTES = 10_000_000


@dataclass(frozen=True)
class CommitRange:
    """The change from one commit to another."""

    before: Sha
    after: Sha
    paths: frozenset[str]


class Presence(IntEnum):
    ABSENT = 0  # undoing the change would do nothing
    EDITED = 1
    WHOLE = 2  # making it would do nothing


async def read_range(repo: Repository, before: Sha, after: Sha) -> CommitRange:
    return CommitRange(before, after, frozenset(await repo.changed_paths(before, after)))


async def presence(repo: Repository, change: CommitRange, commit: Sha) -> Presence:
    if await _holds(repo, commit, change.before, change.after):
        return Presence.WHOLE
    absent = await _holds(repo, commit, change.after, change.before)
    return Presence.ABSENT if absent else Presence.EDITED


async def _holds(repo: Repository, commit: Sha, before: Sha, after: Sha) -> bool:
    # Both get `before` as their only parent, so that no history has a say.
    change, now = [await repo.scratch_commit(await repo.tree(c), before) for c in (after, commit)]
    merged = await repo.merge_tree(change, now)
    return not merged.conflicts and merged.tree == await repo.tree(commit)


async def adds_most_of(repo: Repository, change: CommitRange, *command: str) -> bool:
    """Whether the patches that this git command prints add over half of the change's lines."""
    ours = await _added_lines(repo, "diff-tree", "-r", change.before, change.after)
    return 2 * len(ours & await _added_lines(repo, *command)) > len(ours)


async def _added_lines(repo: Repository, command: str, *args: str) -> set[str]:
    options = ("-p", "-U0", "--no-ext-diff")
    patch = await repo.git(command, *options, *args, env=LITERAL_PATHS, max_bytes=_MAX_PATCH_BYTES)
    return set(re.findall(r"^\+(?!\+\+ )\s*(\S.*)", patch, re.MULTILINE))
