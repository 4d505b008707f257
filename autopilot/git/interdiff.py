"""How a change differs from an earlier version of itself, without what its base has gained."""

from autopilot.core.base import Sha
from autopilot.git.diff_text import diff_text
from autopilot.git.repository import Repository

Range = tuple[Sha, Sha]  # a base, and a head on it


async def interdiff(repo: Repository, before: Range, after: Range) -> str | None:
    """None if the earlier commits are not in this clone.

    Where the earlier version conflicts with the new base, the diff takes conflict markers out.
    """
    (old_base, old_head), (base, head) = before, after
    if not (await repo.resolve(old_head) and await repo.resolve(old_base)):
        return None
    if old_base != base:
        # Each side gets the old base as its only parent, so that no other history has a say.
        ours = await repo.scratch_commit(await repo.tree(old_head), old_base)
        theirs = await repo.scratch_commit(await repo.tree(base), old_base)
        old_head = await repo.scratch_commit((await repo.merge_tree(ours, theirs)).tree, base)
    return await diff_text(repo, old_head, head)
