"""Decides when `verify_quick` stands in for `verify`. The merge queue never asks."""

from collections.abc import Sequence

from autopilot.core.criteria import VERIFY, Criterion
from autopilot.core.graph import dependants
from autopilot.core.plan import Plan
from autopilot.engine.step_context import StepContext
from autopilot.gates.verifier import stand_in


def to_check(ctx: StepContext, criteria: Sequence[Criterion]) -> list[Criterion]:
    """These criteria, as the PR's own check runs them."""
    # A PR that is checked in full would take an untested failure below it for a broken base.
    record, nodes, above = ctx.record, ctx.graph.nodes, _may_stack_on_it(ctx)
    signed_off = any(c.type == "human" for id in (ctx.id, *above) for c in nodes[id].criteria)
    in_full = (
        record.stuck_at == "merge"  # a repair must be tried with what failed
        or (ctx.manual_merge and (record.stacked_on or above))  # a person may merge it as it stands
        or signed_off  # no repair should follow that
    )
    return list(criteria) if in_full else _with_stand_in(ctx, criteria)


async def as_checked(ctx: StepContext, criteria: Sequence[Criterion]) -> list[Criterion]:
    """These criteria, to tell of: with `verify` only if it is known to pass on the head."""
    full = [each for each in criteria if each.id == VERIFY]
    if not stand_in(ctx.settings) or await ctx.verifier.passes(full, ctx.head):
        return list(criteria)
    return _with_stand_in(ctx, criteria)


def _may_stack_on_it(ctx: StepContext) -> set[str]:
    graph, stacks = ctx.graph, (ctx.options.stack or ctx.settings.stack) and not ctx.options.waves
    return dependants(graph.prs.values(), ctx.id) if stacks and isinstance(graph, Plan) else set()


def _with_stand_in(ctx: StepContext, criteria: Sequence[Criterion]) -> list[Criterion]:
    quick = stand_in(ctx.settings)
    return [quick if quick and each.id == VERIFY else each for each in criteria]
