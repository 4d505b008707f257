"""Which commits a merged PR became, and the tree that is left when they are taken back."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER
from autopilot.git.landed_work import LandedWork
from autopilot.git.repository import MergedTree, Repository

_MAX_COMMITS = 1000  # of one PR


@dataclass(frozen=True)
class Landing:
    """A PR's change, from `before` to `after`."""

    before: Sha
    after: Sha
    commits: tuple[Sha, ...]  # those on the branch that hold it, the newest first


async def landing_of(repo: Repository, work: LandedWork, *, is_its_merge: bool) -> Landing | None:
    """As it landed, with whatever a person added to the PR; failing that, as it was proposed.

    `is_its_merge`: the forge names `work.commit` as the merge of this PR, and of no other.
    None if this clone has too little left to tell its change from other people's.
    """
    commit = work.commit
    if not await repo.resolve(commit):
        return await _as_proposed(repo, work)
    message, parent = await repo.message(commit), await repo.resolve(f"{commit}^")
    named = [line for line in message.splitlines() if line.startswith(f"{TRAILER}: ")]
    its_own = {*map(str.strip, named)} == {work.trailer} if named else is_its_merge
    # After a fast-forward, the first parents may lead through a merge of other people's work.
    fast_forward = work.head and parent and await _is_on_first_parents(repo, work.head, work)
    if parent and its_own and not (fast_forward and await _has_merges(repo, work)):
        is_merge = await repo.resolve(f"{commit}^2")
        commits = (commit,) if is_merge else await _replayed(repo, work)
        if before := await repo.resolve(f"{commits[-1]}^"):
            return Landing(before, commit, commits)
    return await _as_proposed(repo, work)


async def undo(repo: Repository, changes: Sequence[tuple[Sha, Sha]], onto: Sha) -> MergedTree:
    """Takes back each change, given as before and after, in turn. Conflicts stay as markers."""
    tree, conflicts = await repo.tree(onto), set[str]()
    for before, after in changes:
        # Both get `after` as their only parent, which makes it the base of the merge.
        ours = await repo.scratch_commit(tree, after)
        merged = await repo.merge_tree(
            ours, await repo.scratch_commit(await repo.tree(before), after)
        )
        tree, conflicts = merged.tree, conflicts | {*merged.conflicts}
    return MergedTree(tree, tuple(sorted(conflicts)))


async def _as_proposed(repo: Repository, work: LandedWork) -> Landing | None:
    if work.base and work.head and await repo.resolve(work.base) and await repo.resolve(work.head):
        return Landing(work.base, work.head, (work.commit,))
    return None


async def _replayed(repo: Repository, work: LandedWork) -> tuple[Sha, ...]:
    """A squash is one commit. A rebase is a row of them, down to the PR's first."""
    row, ours = await _first_parents(repo, work), await repo.messages(work.commit, work.trailer)
    named = {commit for commit, message in ours.items() if work.is_named_in(message)}
    copies, are_all = await _copies(repo, work, row)
    if not (work.base and await repo.contains(work.commit, work.base)):  # a namesake may lie below
        return tuple(takewhile((named | copies).__contains__, row)) or (work.commit,)
    # Only an unbroken row is sure: one may have been cherry-picked earlier, below other work.
    places = [n for n, commit in enumerate(row) if commit in copies]
    sure = named | copies if are_all and places[-1] - places[0] < len(places) else named
    end = max((n for n, commit in enumerate(row, 1) if commit in sure), default=1)
    return (*row[:end], *takewhile(copies.__contains__, row[end:])) or (work.commit,)


async def _copies(repo: Repository, work: LandedWork, row: list[Sha]) -> tuple[set[Sha], bool]:
    """The PR's commits in `row`, and whether that is all of them. People's have no trailer."""

    async def authorship(*revisions: str) -> dict[Sha, str]:  # which a rebase keeps
        log = ("log", "-z", "--no-merges", "--no-show-signature", "--format=%H %ae %at %s")
        entries = (each.partition(" ") for each in (await repo.git(*log, *revisions)).split("\0"))
        return {Sha(commit): rest for commit, _, rest in entries if commit}

    if not (row and (proposed := await _as_proposed(repo, work))):
        return set(), False
    theirs = set((await authorship(f"{proposed.before}..{proposed.after}", "--")).values())
    landed = await authorship("--first-parent", f"--max-count={len(row)}", row[0], "--")
    copies = {commit for commit in row if landed.get(commit) in theirs}
    return copies, bool(copies) and theirs == {landed[commit] for commit in copies}


async def _first_parents(repo: Repository, work: LandedWork, *options: str) -> list[Sha]:
    """From its commit down to the base on which the PR stood."""
    below = [f"^{work.base}"] if work.base and await repo.resolve(work.base) else []
    listing = ("rev-list", "--first-parent", f"--max-count={_MAX_COMMITS}", *options)
    return [Sha(commit) for commit in (await repo.git(*listing, work.commit, *below)).split()]


async def _is_on_first_parents(repo: Repository, commit: Sha, work: LandedWork) -> bool:
    return commit in await _first_parents(repo, work)


async def _has_merges(repo: Repository, work: LandedWork) -> bool:
    return bool(await _first_parents(repo, work, "--merges"))
