"""Keeps a PR's statuses, its summary comment and the replies to its reviewers up to date."""

from autopilot.core import outcomes as o
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import OWN_STATUS_PREFIX
from autopilot.pipeline import pr_text


async def update_pr_status(ctx: StepContext) -> list[o.Outcome]:
    record, forge, mask = ctx.record, ctx.forge, ctx.secrets.mask
    if record.published is None:
        return [o.StatusUpdated()]
    await forge.comment(ctx.number, "gates", mask(pr_text.comment(ctx)))
    if record.published != record.head:
        return [o.StatusUpdated()]  # the rest is about a commit that the forge does not have yet
    for name, (result, text) in pr_text.statuses(ctx).items():
        await forge.set_status(ctx.head, OWN_STATUS_PREFIX + name, result, text)
    answered = set()
    for finding in record.findings:
        if finding.source and not finding.answered and finding.status in ("fixed", "declined"):
            fixed = finding.status == "fixed"
            text = f"Addressed in {ctx.head}." if fixed else f"Not changed: {finding.reply}"
            await forge.reply(ctx.number, finding.source, mask(text), resolve=fixed)
            answered.add(finding.id)
    return [o.StatusUpdated(frozenset(answered))]
