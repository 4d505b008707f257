"""Reports the edits that an agent may have made and that are not in its commit."""

from autopilot.core import outcomes as o
from autopilot.core.claims import covers
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.jobs.job import JobResult


async def outcomes_of(ctx: StepContext, result: JobResult) -> list[o.Outcome]:
    found: list[o.Outcome] = []
    earlier = ctx.record.left_out
    if earlier or result.left_out:
        now = set(await ctx.repo.files(result.commit)) if earlier and result.commit else set()
        still = [path for path in earlier if path not in now]
        found.append(o.LeftOut(list(dict.fromkeys([*still, *result.left_out]))))
    if edited := [path for path in result.checkout_edits if not covers((ctx.run.name,), path)]:
        flag = (
            f"your checkout changed while its agent worked: {listed(edited)}. If that was not "
            "you, an agent edited outside its worktree, and those edits are in no PR"
        )
        found.append(o.Flagged(flag))
    return found
