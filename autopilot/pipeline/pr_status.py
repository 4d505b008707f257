"""Keeps a PR's statuses, its summary comment and the replies to its reviewers up to date."""

from autopilot.core import outcomes as o
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import OWN_STATUS_PREFIX
from autopilot.gates.threads import replies_due
from autopilot.pipeline import pr_description, pr_text
from autopilot.pipeline.found_secrets import Mask, public_mask


async def update_pr_status(ctx: StepContext) -> list[o.Outcome]:
    record, forge, mask = ctx.record, ctx.forge, await public_mask(ctx)
    await pr_description.update(ctx)
    if record.published is None:
        return [o.StatusUpdated()]
    await forge.comment(ctx.number, "gates", mask(pr_text.comment(ctx)))
    if record.published != ctx.head:  # as it is now, since a repair may be at work beside this
        return [o.StatusUpdated()]  # the rest is about a commit that the forge does not have yet
    for name, (result, text) in pr_text.statuses(ctx).items():
        await forge.set_status(record.published, OWN_STATUS_PREFIX + name, result, text)
    return [o.StatusUpdated(await _answer_findings(ctx, mask))]


async def _answer_findings(ctx: StepContext, mask: Mask) -> frozenset[str]:
    """The ids of those that need nothing more."""
    record, forge, head = ctx.record, ctx.forge, ctx.head
    due = any(f.source and not f.answered and f.status != "open" for f in record.findings)
    if not due or head != record.published:
        return frozenset()
    # Last of all, so that a reason stays in view while anything else holds the PR.
    cleared = record.evidence.cleared == head
    must_resolve = cleared and (await forge.rules(ctx.target)).resolved_threads
    said = await forge.feedback(ctx.number)
    replies = replies_due(said, record.findings, ctx.reviewers.bots, must_resolve=must_resolve)
    for reply in replies:
        finding = reply.finding
        to = f"{finding.source}#{finding.id}" if reply.partial else str(finding.source)
        text = mask(pr_text.reply(finding, head, quoted=reply.partial))
        await forge.reply(ctx.number, to, text, resolve=reply.resolve)
    return frozenset(reply.finding.id for reply in replies if reply.final)
