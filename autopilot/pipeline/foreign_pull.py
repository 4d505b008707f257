"""Keeps a plan off a branch that has somebody else's open PR."""

from autopilot.core.plan import TRAILER
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import SharedForge


async def refuse_foreign_pull(ctx: StepContext) -> None:
    """Raises Halt unless the branch has no open PR, or this node's own."""
    forge, branch = ctx.forge, ctx.node.branch
    if not isinstance(forge, SharedForge):
        return
    pull = await forge.find(branch)
    if not pull or pull.state != "open" or pull.number == ctx.record.number:
        return
    origin = await forge.origin_of(pull.number)
    if origin is None or (origin.by_autopilot and not await _is_of_another_plan(ctx)):
        return  # a run opened it, and died before saving the number or lost its state
    if origin.by_autopilot:
        whose, adopt = "that another plan opened", ""
    else:
        whose = f"by {one_line(origin.author)}"
        adopt = f". To work on that PR instead: autopilot adopt {pull.number}"
    raise Halt(
        "person",
        f"the branch {branch} has the open PR #{pull.number} {whose}, which is left as it is. "
        f"Give {ctx.id} another branch in plan.yaml, or close that PR; then resume{adopt}",
    )


async def _is_of_another_plan(ctx: StepContext) -> bool:
    """By the trailers on the branch. Ours may have none, if it took a person's commits."""
    tip = await ctx.forge.tip(ctx.node.branch)
    if tip is None:
        return False
    made = await ctx.repo.messages(f"{await ctx.base_tip()}..{tip}", f"{TRAILER}: ")
    ours = ctx.graph.trailer(ctx.id)
    return bool(made) and not any(ours in message.splitlines() for message in made.values())
