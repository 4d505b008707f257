"""Finds out whether a branch still holds work that landed on it, after people have moved it.

A few commands pick out the work that anything has happened to. Only that is compared by content.
People amend commits, so of a rewritten one only what its PR proposed counts as that PR's doing.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER
from autopilot.core.revert import REVERT_TRAILER
from autopilot.git.log import LoggedCommit, commits_after, read_commits
from autopilot.git.presence import (
    LITERAL_PATHS,
    CommitRange,
    Presence,
    adds_most_of,
    is_undone_by,
    pathspec,
    presence,
    read_range,
)
from autopilot.git.repository import Repository


@dataclass(frozen=True)
class LandedWork:
    commit: Sha  # on the branch: the one that brought it, or a later one where it was seen
    base: Sha | None  # with `head`, the change as it was proposed
    head: Sha | None
    trailer: str  # a line of its message, which a rebase or a squash carries over
    lost: bool  # when it was last looked for

    def is_named_in(self, message: str) -> bool:
        return self.trailer in _lines(message)

    def is_another_plans(self, message: str) -> bool:
        """A revert is not: it puts nothing in the place of what it takes away."""
        if REVERT_TRAILER.search(message):
            return False
        return f"{TRAILER}: " in message and f"{self.trailer.rpartition('/')[0]}/" not in message


async def whereabouts(
    repo: Repository, works: Mapping[str, LandedWork], tip: Sha, *, since: Sha | None
) -> dict[str, Sha | None]:
    """The commit that holds each work of a plan now, or None if `tip` has lost it.

    All of it was there at `since`.
    """
    asked = [*(work.commit for work in works.values()), *filter(None, [since])]
    known = {commit.id: commit for commit in await read_commits(repo, asked)}
    revisions = "\n".join([*known, f"^{tip}", ""])
    left = (await repo.git("rev-list", "--topo-order", "--stdin", stdin=revisions)).split()
    kept = known.keys() - left
    start = since if since in kept else await _merge_base(repo, tip, known)
    start = start or await _merge_base(repo, tip, kept)  # a history that was begun afresh
    later = await commits_after(repo, start, tip) if start else []
    search = _Search(
        repo, tip, {id: known[id] for id in kept}, later, Sha(left[0]) if left else None
    )
    found = await search.find(works.values())
    return {id: found.get(work) for id, work in works.items()}


@dataclass
class _Search:
    repo: Repository
    tip: Sha
    kept: Mapping[Sha, LoggedCommit]  # the works' commits that are still in the branch's history
    later: Sequence[LoggedCommit]  # what has happened to the branch, the newest first
    old_tip: Sha | None  # the last that is known of it before it was reset or rewritten
    _changes: dict[LandedWork, CommitRange | None] = field(default_factory=dict)

    async def find(self, works: Collection[LandedWork]) -> dict[LandedWork, Sha]:
        reverted = await self._reverted()
        as_merged = self._as_merged(works)
        found: dict[LandedWork, Sha] = {}
        in_doubt: dict[LandedWork, CommitRange] = {}
        for work in works:
            said_so = any([await self._is_part_of(work, commit) for commit in reverted])
            suspect = said_so or await self._is_suspect(work, as_merged)
            if not (suspect and (change := await self._change(work))):
                if commit := await self._commit_of(work):  # gc may have left nothing to compare
                    found[work] = commit
                continue
            now = await presence(self.repo, change, self.tip)
            if now == "whole" or (not said_so and await self._lives_on(work, change, now)):
                found[work] = await self._place(work, change)
            elif not said_so:
                in_doubt[work] = change

        # A PR that is here accounts for what it replaced, and that for what it replaced in turn.
        while replaced := [w for w, c in in_doubt.items() if await self._is_replaced(w, c, found)]:
            found |= {work: await self._place(work, in_doubt.pop(work)) for work in replaced}
        # All or none, or a PR would pass for what another that is gone made of its files.
        rest = {work: change for work, change in in_doubt.items() if not work.lost}
        if all([await self._is_as_before(work, change) for work, change in rest.items()]):
            found |= {work: await self._place(work, change) for work, change in rest.items()}
        return found

    def _as_merged(self, works: Collection[LandedWork]) -> set[Sha]:
        """The commits of the works that have not been rewritten."""
        trailers = {work.trailer for work in works if self._is_named(work)}
        return {commit.id for commit in self.later if trailers & _lines(commit.message)}

    def _is_named(self, work: LandedWork) -> bool:
        """Whether its commit is still on the branch, and is its own."""
        return work.commit in self.kept and work.is_named_in(self.kept[work.commit].message)

    def _after(self, commit: Sha | None) -> list[LoggedCommit]:
        return list(takewhile(lambda later: later.id != commit, self.later))

    async def _is_suspect(self, work: LandedWork, as_merged: Collection[Sha]) -> bool:
        """Unless it is lost already, that takes a change to each of its files, outside of PRs."""
        if work.lost or work.commit not in self.kept:
            return True
        touched = {
            path
            for commit in self._after(work.commit)
            if commit.id not in as_merged and not work.is_another_plans(commit.message)
            for path in commit.paths
        }
        if not touched or (self._is_named(work) and not touched & self.kept[work.commit].paths):
            return False  # nearly always, and with no git command
        change = await self._change(work)
        return change is not None and change.paths <= touched

    async def _lives_on(self, work: LandedWork, change: CommitRange, now: Presence) -> bool:
        """Whether work that is not whole was only edited, or moved into other files."""
        repo, commit = self.repo, await self._commit_of(work)
        if not commit:  # it may never have arrived
            history = ("log", "--format=", self.tip, f"^{change.before}", *pathspec(change.paths))
            return now == "edited" and await adds_most_of(repo, change, *history)
        if commit != work.commit and await self._precedes(commit, work.commit):
            return False  # only its first commits are left
        if now == "edited":
            return True
        start = await repo.resolve(f"{commit}^") or commit
        if not await adds_most_of(repo, change, "diff-tree", "-r", start, self.tip):
            return False
        # A person moved them, later or in an amend. Another PR may only have the same lines.
        by_people = ("log", "--format=", "--invert-grep", f"--grep={TRAILER}: ")
        later = await adds_most_of(repo, change, *by_people, f"{commit}..{self.tip}")
        return later or await presence(repo, change, commit) == "absent"

    async def _is_replaced(
        self, work: LandedWork, change: CommitRange, here: Collection[LandedWork]
    ) -> bool:
        """Whether later PRs, of this plan or another, proposed to undo all of it."""
        successors: list[CommitRange] = []
        for other in here:
            if not (theirs := await self._change(other)) or not theirs.paths & change.paths:
                continue
            # After a rewrite, only one of the two pairs may still share a history.
            earlier = await self._precedes(theirs.before, change.before) or (
                other.commit != work.commit and await self._precedes(other.commit, work.commit)
            )
            if not earlier:
                successors.append(theirs)
        for commit in self._after(await self._commit_of(work)):
            if work.is_another_plans(commit.message) and commit.paths & change.paths:
                successors += filter(None, [await self._own_change(commit.id, commit.id)])
        return await is_undone_by(self.repo, change, successors)

    async def _is_as_before(self, work: LandedWork, change: CommitRange) -> bool:
        """Whether a rewrite has left its files as they were when it was last seen."""
        if not (self.old_tip and await self._precedes(work.commit, self.old_tip)):
            return False
        return change.paths.isdisjoint(await self.repo.changed_paths(self.old_tip, self.tip))

    async def _place(self, work: LandedWork, change: CommitRange) -> Sha:
        """Where to record work that is here."""
        if commit := await self._commit_of(work):
            return commit
        last = ("rev-list", "-1", self.tip, *pathspec(change.paths))
        return Sha(await self.repo.git(*last, env=LITERAL_PATHS)) or self.tip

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
        """As it was proposed or, if this clone lacks that, as it landed."""
        base, head = work.base and await self.repo.resolve(work.base), work.head
        if base and head and base != head and await self.repo.resolve(head):
            return await read_range(self.repo, base, head)
        if not await self.repo.resolve(work.commit):
            return None
        named = await self._named_commits(work, work.commit) if base else []
        return await self._own_change(named[-1] if named else work.commit, work.commit)

    async def _own_change(self, first: Sha, last: Sha) -> CommitRange | None:
        parent = await self.repo.resolve(f"{first}^")
        return await read_range(self.repo, parent, last) if parent else None

    async def _reverted(self) -> list[LoggedCommit]:
        """The commits that people say they reverted, unless they were put back in some way."""
        undone: dict[str, Sha] = {}
        for commit in self.later:
            if commit.id not in undone and f"{TRAILER}: " not in commit.message:
                named = re.findall(r"This reverts commit ([0-9a-f]{40,64})", commit.message)
                undone |= dict.fromkeys(named, commit.id)
        found, log = [], ("log", "--format=", "--diff-merges=first-parent")
        for commit in await read_commits(self.repo, undone):
            change = await self._own_change(commit.id, commit.id)
            since = f"{undone[commit.id]}..{self.tip}"
            if not (change and await adds_most_of(self.repo, change, *log, since)):
                found.append(commit)
        return found

    async def _is_part_of(self, work: LandedWork, commit: LoggedCommit) -> bool:
        """It may have landed as several commits. A namesake lies below its base."""
        if commit.id == work.commit or not work.is_named_in(commit.message):
            return commit.id == work.commit
        return not (work.base and await self._precedes(commit.id, work.base))

    async def _precedes(self, commit: Sha, other: Sha) -> bool:
        """False if gc has taken either."""
        return bool(await self.repo.resolve(other)) and await self.repo.contains(other, commit)


def _lines(message: str) -> set[str]:
    return set(map(str.strip, message.split("\n")))


async def _merge_base(repo: Repository, tip: Sha, commits: Collection[Sha]) -> str | None:
    return await repo.git.query("merge-base", "--octopus", tip, *commits)
