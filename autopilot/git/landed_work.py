"""Finds out whether a branch still holds work that landed on it, after people have moved it.

A few commands pick out the work that anything has happened to. Only that is compared by content.
No commit is trusted for being a PR's, since people amend those: only what the PR proposed is.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER
from autopilot.git.presence import (
    LITERAL_PATHS,
    CommitRange,
    Presence,
    adds_most_of,
    presence,
    read_range,
)
from autopilot.git.repository import Repository

_MAX_PATHS = 200


@dataclass(frozen=True)
class LandedWork:
    commit: Sha  # on the branch: the one that brought it, or a later one where it was seen
    base: Sha | None  # with `head`, the change as it was proposed
    head: Sha | None
    trailer: str  # a line of its message, which a rebase or a squash carries over

    def is_named_in(self, message: str) -> bool:
        return self.trailer in map(str.strip, message.split("\n"))

    def is_another_plans(self, message: str) -> bool:
        return f"{TRAILER}: " in message and f"{self.trailer.rpartition('/')[0]}/" not in message


@dataclass(frozen=True)
class _Commit:
    id: Sha
    message: str
    paths: frozenset[str]


async def whereabouts(
    repo: Repository, works: Mapping[str, LandedWork], tip: Sha, *, since: Sha | None
) -> dict[str, Sha | None]:
    """The commit that holds each work of a plan now, or None if `tip` has lost it.

    All of it was there at `since`.
    """
    asked = [*(work.commit for work in works.values()), *filter(None, [since])]
    known = {commit.id: commit for commit in await _commits(repo, asked)}
    left = await repo.git("rev-list", "--stdin", stdin=_lines(*known, f"^{tip}"))
    kept = known.keys() - left.split()
    start = since if since in kept else await _merge_base(repo, tip, known)
    start = start or await _merge_base(repo, tip, kept)  # a history that was begun afresh
    later = await _commits_after(repo, start, tip) if start else []
    search = _Search(repo, tip, {id: known[id] for id in kept}, later)
    found = await search.find(works.values())
    return {id: found.get(work) for id, work in works.items()}


@dataclass
class _Search:
    repo: Repository
    tip: Sha
    kept: Mapping[Sha, _Commit]  # the works' commits that are still in the branch's history
    later: Sequence[_Commit]  # what has happened to the branch, the newest first
    _changes: dict[LandedWork, CommitRange | None] = field(default_factory=dict)

    async def find(self, works: Collection[LandedWork]) -> dict[LandedWork, Sha]:
        reverted = await self._reverted()
        found: dict[LandedWork, Sha] = {}
        in_doubt: dict[LandedWork, tuple[CommitRange, Presence]] = {}
        for work in works:
            said_so = any([await self._is_part_of(work, commit) for commit in reverted])
            suspect = said_so or work.commit not in self.kept or await self._is_rewritten(work)
            if not (suspect and (change := await self._change(work))):
                if commit := await self._commit_of(work):  # gc may have left nothing to compare
                    found[work] = commit
                continue
            now = await presence(self.repo, change, self.tip)
            if now == Presence.WHOLE or (not said_so and await self._lives_on(work, change, now)):
                found[work] = await self._place(work, change)
            elif not said_so:
                in_doubt[work] = change, now

        # A PR that is here accounts for what it replaced, and that for what it replaced in turn.
        successors = list(found)
        while in_doubt and successors:
            successor = await self._change(successors.pop())
            for work, (change, now) in list(in_doubt.items()):
                if successor and await self._replaces(successor, change, now):
                    found[work] = await self._place(work, change)
                    successors.append(work)
                    del in_doubt[work]
        return found

    async def _is_rewritten(self, work: LandedWork) -> bool:
        """Whether every one of its files has been changed since."""
        after_it = takewhile(lambda commit: commit.id != work.commit, self.later)
        touched = {path for commit in after_it for path in commit.paths}
        own = self.kept[work.commit]
        if not touched or (work.is_named_in(own.message) and touched.isdisjoint(own.paths)):
            return False  # nearly always, and with no git command
        change = await self._change(work)
        return change is not None and change.paths <= touched

    async def _lives_on(self, work: LandedWork, change: CommitRange, now: Presence) -> bool:
        """Whether work that is not whole was only edited, moved, or replaced by a later plan."""
        repo, commit = self.repo, await self._commit_of(work)
        if commit and commit != work.commit and await self._precedes(commit, work.commit):
            return False  # only its first commits are left
        if now == Presence.EDITED:  # with no commit of its own, it may never have arrived
            history = ("log", "--format=", self.tip, f"^{change.before}", *_paths(change))
            if commit or await adds_most_of(repo, change, *history):
                return True
        elif commit:
            start = await repo.resolve(f"{commit}^") or commit
            if await adds_most_of(repo, change, "diff-tree", "-r", start, self.tip):
                return True  # in other files
        for other in self.later:
            if work.is_another_plans(other.message) and other.paths & change.paths:
                successor = await self._own_change(other.id, other.id)
                if successor and await self._replaces(successor, change, now):
                    return True
        return False

    async def _replaces(self, successor: CommitRange, change: CommitRange, now: Presence) -> bool:
        """Whether the successor itself left no more of the change than there is now."""
        if successor.paths.isdisjoint(change.paths):
            return False
        after = await presence(self.repo, change, successor.after)
        return after <= now and after < await presence(self.repo, change, successor.before)

    async def _place(self, work: LandedWork, change: CommitRange) -> Sha:
        """Where to record work that is here."""
        if commit := await self._commit_of(work):
            return commit
        last = await self.repo.git("rev-list", "-1", self.tip, *_paths(change), env=LITERAL_PATHS)
        return Sha(last) or self.tip

    async def _commit_of(self, work: LandedWork) -> Sha | None:
        """Its commit on the branch, or a copy of it."""
        if work.commit in self.kept:
            return work.commit
        return next(iter(await self._named_commits(work, self.tip)), None)

    async def _named_commits(self, work: LandedWork, tip: Sha) -> list[Sha]:
        """Those with its trailer, the newest first. A namesake may lie below its base."""
        base = await self.repo.resolve(work.base) if work.base else None
        messages = await self.repo.messages(f"{base}..{tip}" if base else tip, work.trailer)
        return [commit for commit, message in messages.items() if work.is_named_in(message)]

    async def _change(self, work: LandedWork) -> CommitRange | None:
        if work not in self._changes:
            self._changes[work] = await self._read_change(work)
        return self._changes[work]

    async def _read_change(self, work: LandedWork) -> CommitRange | None:
        """As it was proposed or, once gc has taken that, as it landed."""
        base, head = work.base, work.head
        if base and head and base != head and await self.repo.resolve(head):
            return await read_range(self.repo, base, head)
        if not await self.repo.resolve(work.commit):
            return None
        named = await self._named_commits(work, work.commit) if base else []
        return await self._own_change(named[-1] if named else work.commit, work.commit)

    async def _own_change(self, first: Sha, last: Sha) -> CommitRange | None:
        parent = await self.repo.resolve(f"{first}^")
        return await read_range(self.repo, parent, last) if parent else None

    async def _reverted(self) -> list[_Commit]:
        """The commits that people say they reverted, unless they were put back in some way."""
        undone: dict[str, Sha] = {}
        for commit in self.later:
            if commit.id not in undone and f"{TRAILER}: " not in commit.message:
                named = re.findall(r"This reverts commit ([0-9a-f]{40,64})", commit.message)
                undone |= dict.fromkeys(named, commit.id)
        found, log = [], ("log", "--format=", "--diff-merges=first-parent")
        for commit in await _commits(self.repo, undone):
            change = await self._own_change(commit.id, commit.id)
            since = f"{undone[commit.id]}..{self.tip}"
            if not (change and await adds_most_of(self.repo, change, *log, since)):
                found.append(commit)
        return found

    async def _is_part_of(self, work: LandedWork, commit: _Commit) -> bool:
        """It may have landed as several commits. A namesake lies below its base."""
        if commit.id == work.commit or not work.is_named_in(commit.message):
            return commit.id == work.commit
        return not (work.base and await self._precedes(commit.id, work.base))

    async def _precedes(self, commit: Sha, other: Sha) -> bool:
        """False if gc has taken `other`."""
        return bool(await self.repo.resolve(other) and await self.repo.is_ancestor(commit, other))


def _paths(change: CommitRange) -> list[str]:
    return ["--", *sorted(change.paths)[:_MAX_PATHS]]


async def _commits(repo: Repository, ids: Collection[str]) -> list[_Commit]:
    """Those of them that this clone has."""
    options = ("--no-walk", "--ignore-missing", "--diff-merges=first-parent")
    return await _log(repo, *options, revisions=ids) if ids else []


async def _merge_base(repo: Repository, tip: Sha, commits: Collection[Sha]) -> str | None:
    return await repo.git.query("merge-base", "--octopus", tip, *commits)


async def _commits_after(repo: Repository, start: str, tip: Sha) -> list[_Commit]:
    """The newest first. A merge is listed for each parent, since it may drop either's work."""
    return await _log(repo, "--topo-order", "--diff-merges=separate", revisions=[tip, f"^{start}"])


async def _log(repo: Repository, *options: str, revisions: Collection[str]) -> list[_Commit]:
    # No path is empty, so two NULs in a row can only begin a commit.
    format = ("-z", "--format=%x00%x00%H %B", "--name-only", "--no-show-signature", "--no-renames")
    output = await repo.git("log", *options, *format, "--stdin", stdin=_lines(*revisions))
    commits = []
    for entry in re.split(r"\0{2,}", output)[1:]:
        header, _, paths = entry.partition("\0")
        id, _, message = header.partition(" ")
        names = frozenset(filter(None, paths.removeprefix("\n").split("\0")))
        commits.append(_Commit(Sha(id), message, names))
    return commits


def _lines(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)
