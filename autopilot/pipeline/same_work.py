"""Whether a PR that was moved is still the work that was reviewed, but for its shared files."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.core.outcomes import Change
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.git.repository import Repository
from autopilot.git.trees import with_files_of
from autopilot.pipeline.shared_merge import rules_of

_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv")


async def describe_move(
    ctx: StepContext, base: Sha, head: Sha, regenerated: Collection[str] = ()
) -> Change:
    """The same work keeps its patch id, and with it every review, ruling and approval."""
    change = await describe_change(ctx.repo, base, head)
    differs = change.patch and ctx.record.patch and change.patch != ctx.record.patch
    if differs and await _is_same_work(ctx, change, regenerated):
        return replace(change, patch=ctx.record.patch)
    return change


async def _is_same_work(ctx: StepContext, change: Change, regenerated: Collection[str]) -> bool:
    repo, old, new = ctx.repo, (ctx.base, ctx.head), (change.base, change.head)
    paths = await repo.changed_paths(*old)
    shared = await rules_of(ctx, change.base, tuple(paths))
    if not shared or paths != await repo.changed_paths(*new):
        return False
    rest = await _patch_without(repo, *old, shared)
    # With nothing else in the PR, what a command has just replaced was all that anybody judged.
    if rest != await _patch_without(repo, *new, shared) or (regenerated and rest is None):
        return False
    for path in shared.keys() - regenerated:
        (added, lost), (added_now, lost_now) = [await _lines(repo, *r, path) for r in (old, new)]
        # A line that both sides add, such as a heading, is kept once.
        if not added_now <= added or lost_now != lost:
            return False
    return True


async def _patch_without(
    repo: Repository, base: Sha, head: Sha, paths: Collection[str]
) -> str | None:
    tree = await with_files_of(repo, await repo.tree(head), base, paths)
    return (await describe_change(repo, base, await repo.scratch_commit(tree, base))).patch


async def _lines(repo: Repository, base: Sha, head: Sha, path: str) -> tuple[Counter[str], ...]:
    """Those that the file gains, and those that it loses, wherever they stand."""
    patch = await repo.git(
        *(*_DIFF, "--patch", "--text", "--unified=0", base, head, "--", path),
        env={"GIT_LITERAL_PATHSPECS": "1"},
    )
    lines = patch.partition("\n@@")[2].split("\n")[1:]
    return tuple(Counter(line for line in lines if line.startswith(sign)) for sign in "+-")
