"""The commits of a local merge: making them, and recognising those that a person made."""

from autopilot.core.base import Sha
from autopilot.forges.forge import MergeRequest, NotMerged
from autopilot.forges.text import as_title
from autopilot.git.repository import Repository

_MAX_CANDIDATES = 30  # commits that are tried as a squash by hand
_MAX_PATHS = 200


async def build(repo: Repository, request: MergeRequest) -> Sha | NotMerged:
    """The target's next tip. No ref is moved."""
    if request.method == "rebase":
        return await _rebase(repo, request)
    parents = (request.onto, request.head) if request.method == "merge" else (request.onto,)
    message = f"{as_title(request.title)}\n\n{request.body}".strip() + "\n"
    return await repo.commit(request.tree, *parents, message=message)


async def _rebase(repo: Repository, request: MergeRequest) -> Sha | NotMerged:
    listing = await repo.git(
        *("rev-list", "--reverse", "--topo-order", "--no-merges", "--parents"),
        f"{request.onto}..{request.head}",
    )
    tip = request.onto
    for line in listing.splitlines():
        commit, _, parent = map(Sha, line.partition(" "))
        if parent == tip:
            tip = commit
        elif not parent or (step := await repo.merge_tree(commit, tip, since=parent)).conflicts:
            return NotMerged(f"{commit[:10]} cannot be rebased by itself; use another merge.method")
        elif step.tree != await repo.tree(tip):
            tip = await _copy(repo, commit, step.tree, tip)
    if await repo.tree(tip) != request.tree:
        return NotMerged("rebasing the commits does not give the tree that was tested")
    return tip


async def _copy(repo: Repository, commit: Sha, tree: Sha, parent: Sha) -> Sha:
    shown = await repo.git(
        *("log", "-1", "--no-show-signature", "--date=raw"),
        *("--format=%an%x00%ae%x00%ad%x00%B", commit, "--"),
    )
    name, email, date, message = shown.split("\0", 3)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    return await repo.commit(tree, parent, message=message, env=author)


async def landed_by_hand(
    repo: Repository, head: Sha, tip: Sha, tree: Sha, *, base: Sha | None, thorough: bool
) -> Sha | None:
    """The commit that brought the work of `head` to a target that is at `tip`, with `tree`.

    The work starts at `base`, if that is known.
    `thorough` searches the target's history even if merging now would be a clean change.
    """
    fork = await _merge_base(repo, head, tip)
    if fork == head:
        return await _first_containing(repo, head, tip)
    if fork in (None, tip):
        return None
    # A rewritten target forks below `base`. From there, a PR cancels out with one that it undoes.
    since = base if base and base != fork and await repo.contains(head, base) else None
    merged = await repo.merge_tree(head, tip, since=since)
    present = not merged.conflicts and merged.tree == tree
    if not (present or merged.conflicts or thorough):
        return None
    assert fork
    candidates = await _touching_the_same_files(repo, head, fork, tip)
    for commit in candidates[:_MAX_CANDIDATES]:  # later work on the same lines hides a squash
        again = await repo.merge_tree(head, commit, since=since)
        if not again.conflicts and again.tree == await repo.tree(commit):
            return commit
    return tip if present and candidates else None


async def was_dropped(repo: Repository, head: Sha, tip: Sha) -> bool:
    """Whether nothing like the work of `head` can be in the history of `tip`."""
    fork = await _merge_base(repo, head, tip) if await repo.resolve(head) else None
    if fork is None or fork == head:
        return fork is None
    return not await _touching_the_same_files(repo, head, fork, tip)


async def _merge_base(repo: Repository, head: Sha, tip: Sha) -> Sha | None:
    if repo.is_known_descendant(head, tip):
        return tip
    found = await repo.git.query("merge-base", head, tip)  # None: no commit in common
    return Sha(found) if found else None


async def _first_containing(repo: Repository, head: Sha, tip: Sha) -> Sha:
    own = (await repo.git("rev-list", "--first-parent", "--parents", f"{head}..{tip}")).splitlines()
    if not own or own[-1].split()[1:2] == [head]:
        return head  # a fast-forward
    after = set((await repo.git("rev-list", "--ancestry-path", f"{head}..{tip}")).split())
    return next(Sha(commit) for commit, *_ in map(str.split, reversed(own)) if commit in after)


async def _touching_the_same_files(repo: Repository, head: Sha, fork: Sha, tip: Sha) -> list[Sha]:
    """The target's commits since the fork, oldest first, that change a file that `head` does."""
    paths = await repo.changed_paths(fork, head)
    if not paths:
        return []
    commits = await repo.git(
        *("rev-list", "--first-parent", "--reverse", f"{fork}..{tip}", "--", *paths[:_MAX_PATHS]),
        env={"GIT_LITERAL_PATHSPECS": "1"},
    )
    return [Sha(commit) for commit in commits.split()]
