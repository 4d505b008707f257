"""Recognises the PRs that reached the base when a person merged a branch higher up their stack."""

from collections.abc import Iterator

from autopilot.core import outcomes as o
from autopilot.core.state import NodeState
from autopilot.engine.step_context import StepContext
from autopilot.forges.local_history import landed_by_hand


async def merged_with_its_stack(ctx: StepContext) -> list[o.Outcome]:
    """Empty unless it did. The forge cannot tell, since each PR targets the branch below it."""
    record, repo, above = ctx.record, ctx.repo, list(_stacked_above(ctx, ctx.id))
    if not (record.patch and (above or record.parents)) or record.rework or record.merging:
        return []
    tip = await ctx.base_tip()
    for each in (record, *above):
        if not (each.head and each.patch and await repo.resolve(each.head)):
            continue
        if await repo.contains(each.head, ctx.head):
            landed = await landed_by_hand(
                repo, each.head, tip, await repo.tree(tip), base=record.base, thorough=False
            )
            if landed:
                return [o.Merged(landed, landed_untested=True)]
    return []


def _stacked_above(ctx: StepContext, id: str) -> Iterator[NodeState]:
    for child, record in list(ctx.state.records.items()):
        if id in record.parents:
            yield record
            yield from _stacked_above(ctx, child)
