"""Finds out whether a branch still holds work that landed on it, after people have moved it.

A few commands pick out the work that anything has happened to. Only that is compared by content.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER
from autopilot.git.repository import Repository

_LOG = ("log", "-z", "--no-show-signature", "--no-renames", "--diff-merges=first-parent")
_LITERAL = {"GIT_LITERAL_PATHSPECS": "1"}
_MAX_PATHS = 200
_MAX_PATCH_BYTES = 10_000_000


@dataclass(frozen=True)
class LandedWork:
    commit: Sha  # on the branch: the one that brought it, or a later one where it was seen
    base: Sha | None  # with `head`, the change as it was proposed
    head: Sha | None
    trailer: str  # a line of its message, which a rebase or a squash carries over


@dataclass(frozen=True)
class _Commit:
    id: Sha
    message: str
    paths: frozenset[str]


async def whereabouts(
    repo: Repository, works: Mapping[str, LandedWork], tip: Sha, *, since: Sha | None
) -> dict[str, Sha | None]:
    """The commit that holds each work now, or None if `tip` has lost it.

    Another PR, from any plan, may undo it by design. All of it was there at `since`.
    """
    asked = [*(work.commit for work in works.values()), *filter(None, [since])]
    known = {c.id: c for c in await _log(repo, "--no-walk", "--ignore-missing", revisions=asked)}
    listing = await repo.git("rev-list", "--topo-order", "--stdin", stdin=_lines(*known, f"^{tip}"))
    left = [Sha(commit) for commit in listing.split()]  # the branch's history, the newest first
    kept = known.keys() - left
    last_tip = next(iter(left), None)
    found = {
        id: work.commit if work.commit in kept else await _after_rewrite(repo, work, tip, last_tip)
        for id, work in works.items()
    }
    placed = [(work, found[id]) for id, work in works.items()]
    later = await _commits_after(repo, [since] if since and since in kept else kept, tip)
    foreign = [await _foreign_part(repo, commit, placed) for commit in later]
    reverted = await _reverted(repo, foreign, tip)

    for id, work in works.items():
        if work.commit in kept:
            touched = _paths_after(work.commit, foreign)
            said_so = any([await _is_part_of(repo, work, commit) for commit in reverted])
            suspect = said_so or await _lies_within(repo, work, known[work.commit], touched)
            if suspect and await _is_undone(repo, work, tip, said_so=said_so):
                found[id] = None
    return found


async def _foreign_part(
    repo: Repository, commit: _Commit, placed: Sequence[tuple[LandedWork, Sha | None]]
) -> _Commit:
    """What it does that no PR proposed. `placed` has each work with the commit that holds it."""
    owners = [work for work, at in placed if await _delivers(repo, commit, work, at)]
    if not owners and f"{TRAILER}: " not in commit.message:
        return commit
    paths = commit.paths if owners else frozenset()  # a person may have amended it
    for work in owners:
        change = await _change_of(repo, work)
        paths -= frozenset(await repo.changed_paths(*change)) if change else paths
    return _Commit(commit.id, "", paths)


async def _delivers(repo: Repository, commit: _Commit, work: LandedWork, at: Sha | None) -> bool:
    if _has_trailer(work, commit.message):
        return True
    if commit.id != at or not (change := await _change_of(repo, work)):
        return False
    parent = await repo.resolve(f"{commit.id}^")
    return not (parent and await _holds(repo, parent, *change))


def _paths_after(commit: Sha, newest_first: Sequence[_Commit]) -> set[str]:
    later = takewhile(lambda each: each.id != commit, newest_first)
    return {path for each in later for path in each.paths}


async def _lies_within(
    repo: Repository, work: LandedWork, commit: _Commit, paths: set[str]
) -> bool:
    if not paths or (_has_trailer(work, commit.message) and paths.isdisjoint(commit.paths)):
        return False  # nearly always, and with no git command
    change = await _change_of(repo, work)
    return change is not None and paths.issuperset(await repo.changed_paths(*change))


async def _reverted(repo: Repository, commits: Sequence[_Commit], tip: Sha) -> list[_Commit]:
    """The commits that these say they revert, unless they were put back in some way."""
    undone: dict[str, Sha] = {}
    for commit in commits:  # the newest first
        if commit.id not in undone:
            named = re.findall(r"This reverts commit ([0-9a-f]{40,64})", commit.message)
            undone |= dict.fromkeys(named, commit.id)
    if not undone:
        return []
    found, log = [], ("log", "--format=", "--diff-merges=first-parent")
    for commit in await _log(repo, "--no-walk", "--ignore-missing", revisions=list(undone)):
        ours = await _added_lines(repo, *log, "-1", commit.id)
        if not _most_of(ours, await _added_lines(repo, *log, f"{undone[commit.id]}..{tip}")):
            found.append(commit)
    return found


def _most_of(lines: set[str], among: set[str]) -> bool:
    return 2 * len(lines & among) > len(lines)


async def _is_part_of(repo: Repository, work: LandedWork, commit: _Commit) -> bool:
    """It may have landed as several commits. A namesake lies below its base."""
    if commit.id == work.commit or not _has_trailer(work, commit.message):
        return commit.id == work.commit
    base = await repo.resolve(work.base) if work.base else None
    return not (base and await repo.is_ancestor(commit.id, base))


async def _is_undone(repo: Repository, work: LandedWork, tip: Sha, *, said_so: bool) -> bool:
    if not (change := await _change_of(repo, work)) or await _holds(repo, tip, *change):
        return False
    if said_so or not await _holds(repo, tip, *reversed(change)):
        return said_so
    ours = await _added_lines(repo, "diff-tree", "-r", *change)
    moved = await _added_lines(repo, "diff-tree", "-r", work.commit, tip)  # into other files
    return not _most_of(ours, moved)


def _has_trailer(work: LandedWork, message: str) -> bool:
    return work.trailer in map(str.strip, message.split("\n"))


async def _after_rewrite(
    repo: Repository, work: LandedWork, tip: Sha, last_tip: Sha | None
) -> Sha | None:
    earlier = await repo.resolve(work.base) if work.base else None  # a namesake may lie below it
    messages = await repo.messages(f"{earlier}..{tip}" if earlier else tip, work.trailer)
    copy = next((commit for commit, text in messages.items() if _has_trailer(work, text)), None)
    if not (change := await _change_of(repo, work)):
        return copy  # gc has left nothing to compare
    before, after = change
    if await _holds(repo, tip, before, after):
        return copy or tip
    still_here = await repo.resolve(work.commit)
    if copy and still_here and await repo.is_ancestor(copy, still_here):
        return None  # only its first commits are left
    if not (last_tip and still_here and await repo.is_ancestor(still_here, last_tip)):
        last_tip = after
    paths = ("--", *(await repo.changed_paths(before, after))[:_MAX_PATHS])
    same = ("diff-tree", "--quiet", "-r", last_tip, tip, *paths)
    if await repo.git.query(*same, env=_LITERAL) is not None:
        return copy or tip  # its files are as later PRs left them
    if await _holds(repo, tip, after, before):
        return None
    if copy:
        return copy
    # Its lines were edited since, which says nothing about whether they ever arrived.
    ours = await _added_lines(repo, "diff-tree", "-r", before, after, *paths)
    theirs = await _added_lines(repo, "log", "--format=", tip, f"^{before}", *paths)
    return tip if _most_of(ours, theirs) else None


async def _change_of(repo: Repository, work: LandedWork) -> tuple[Sha, Sha] | None:
    """The commits before and after it. None if this clone has them no longer."""
    if work.base and work.head and work.base != work.head and await repo.resolve(work.head):
        return work.base, work.head
    parent = await repo.resolve(f"{work.commit}^")
    return (parent, work.commit) if parent else None


async def _holds(repo: Repository, tip: Sha, before: Sha, after: Sha) -> bool:
    """Whether making that change at `tip` would change nothing."""
    # Both get `before` as their only parent, so that no history has a say.
    change, now = [await repo.scratch_commit(await repo.tree(c), before) for c in (after, tip)]
    merged = await repo.merge_tree(change, now)
    return not merged.conflicts and merged.tree == await repo.tree(tip)


async def _commits_after(repo: Repository, commits: Collection[Sha], tip: Sha) -> list[_Commit]:
    """Those of `tip` since the oldest of `commits`, the newest first."""
    oldest = commits and await repo.git.query("merge-base", "--octopus", *commits)
    return await _log(repo, "--topo-order", revisions=[tip, f"^{oldest}"]) if oldest else []


async def _log(repo: Repository, *options: str, revisions: Sequence[str]) -> list[_Commit]:
    # No path is empty, so two NULs in a row can only begin a commit.
    format = ("--format=%x00%x00%H %B", "--name-only", "--stdin")
    output = await repo.git(*_LOG, *options, *format, stdin=_lines(*revisions))
    commits = []
    for entry in re.split(r"\0{2,}", output)[1:]:
        header, _, paths = entry.partition("\0")
        id, _, message = header.partition(" ")
        names = frozenset(filter(None, paths.removeprefix("\n").split("\0")))
        commits.append(_Commit(Sha(id), message, names))
    return commits


async def _added_lines(repo: Repository, command: str, *args: str) -> set[str]:
    options = ("-p", "-U0", "--no-ext-diff")
    patch = await repo.git(command, *options, *args, env=_LITERAL, max_bytes=_MAX_PATCH_BYTES)
    return set(re.findall(r"^\+(?!\+\+ )\s*(\S.*)", patch, re.MULTILINE))


def _lines(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)
