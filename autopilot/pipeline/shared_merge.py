"""Merges a PR with other work, and settles the conflicts in shared files without an agent."""

from dataclasses import dataclass

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.shared_files import UNION, rule_for
from autopilot.engine.step_context import StepContext
from autopilot.git import trees
from autopilot.git.repository import MergedTree


@dataclass(frozen=True)
class SharedMerge(MergedTree):
    """`conflicts` are those that are left for an agent."""

    settled: bool = False  # some were not, and a forge's own merge would stop at them
    to_regenerate: tuple[str, ...] = ()  # as `theirs` has them, until their commands have run

    @property
    def complete(self) -> bool:
        return not (self.conflicts or self.to_regenerate)

    @property
    def commands_due(self) -> list[o.Outcome]:
        return [o.ToRegenerate(self.to_regenerate)] if self.to_regenerate else []


async def merge_shared(ctx: StepContext, ours: Sha, theirs: Sha, since: Sha | None) -> SharedMerge:
    """Like `Repository.merge_tree`."""
    repo = ctx.repo
    merged = await repo.merge_tree(ours, theirs, since=since)
    if not merged.conflicts:
        return SharedMerge(merged.tree, (), await _needed_a_merge_driver(ctx, ours, theirs, since))

    rules = await rules_of(ctx, theirs, merged.conflicts)
    tree, united = merged.tree, [path for path, rule in rules.items() if rule == UNION]
    generated = [path for path, rule in rules.items() if rule != UNION]
    if united:
        union = await trees.merge_as_union(repo, ours, theirs, since)
        united = [path for path in united if path not in union.conflicts]
        tree = await trees.with_files_of(repo, tree, union.tree, united)
    for side in (ours, theirs):  # no command can say whether a deleted file should come back
        generated = list(await trees.entries(repo, side, generated))
    tree = await trees.with_files_of(repo, tree, theirs, generated)
    left = tuple(path for path in merged.conflicts if path not in (*united, *generated))
    return SharedMerge(tree, left, left != merged.conflicts, tuple(generated))


async def rules_of(ctx: StepContext, base: Sha, paths: tuple[str, ...]) -> dict[str, str]:
    """For those that are shared: by the settings, or else by the base's .gitattributes."""
    rules = {path: rule for path in paths if (rule := rule_for(ctx.settings.shared, path))}
    others = [path for path in paths if path not in rules]
    return rules | dict.fromkeys(await trees.with_union_attribute(ctx.repo, base, others), UNION)


async def _needed_a_merge_driver(
    ctx: StepContext, ours: Sha, theirs: Sha, since: Sha | None
) -> bool:
    """git here obeys the checkout's .gitattributes, and a hosted forge does not."""
    if since == theirs or not (ctx.hosted and (ctx.repo.checkout / ".gitattributes").exists()):
        return False
    return bool((await trees.merge_as_text(ctx.repo, ours, theirs, since)).conflicts)
