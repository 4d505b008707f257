"""What reviewers on the forge mean for a PR: findings, the gating bot's verdict and approvals."""

from dataclasses import dataclass, replace

from autopilot.core import outcomes as o
from autopilot.core.findings import with_new
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.gates import feedback
from autopilot.gates.bot_verdict import gate_answer
from autopilot.gates.threads import open_threads
from autopilot.pipeline.pr_snapshot import PrSnapshot
from autopilot.runs.comment_ledger import read_ledger

_LAPSES = {
    None: "stayed silent",
    "rate_limited": "was rate-limited",
    "skipped": "skipped its review",
}


@dataclass
class BotGate:
    ctx: StepContext
    asked_at: float | None = None  # when the gate was triggered, by the forge's clock
    due: float | None = None  # once it has answered: when no more is awaited

    async def poll(self, seen: PrSnapshot, waited: float) -> list[o.Outcome] | str | None:
        """None once the gating bot has reviewed this patch, or if there is none."""
        ctx, reviewers = self.ctx, self.ctx.reviewers
        if (name := reviewers.gate) is None:
            return None
        bot = reviewers.bots[name]
        if self.asked_at is None:
            key = f"{name}-{ctx.record.patch}"
            text = bot.trigger or f"Waiting for {name} to review {ctx.head}."
            self.asked_at = await ctx.forge.comment(ctx.number, key, text, verbatim=True)
        answer = gate_answer(seen.comments, bot, ctx.record.equivalent_heads, self.asked_at)
        if answer == "answered":  # a summary may come a moment before its findings
            self.due = self.due or waited + ctx.settings.forge.poll
            return f"the rest of {name}'s review" if waited < self.due else None
        self.due = None
        if answer is None and waited < bot.wait:
            return f"a review by {name}"
        why = _LAPSES[answer]
        return [o.GateLapsed(name), o.Flagged(f"{name} {why}, so the next reviewer stood in")]


def waits_for_people(ctx: StepContext, seen: PrSnapshot) -> str | None:
    if seen.pull.draft and not ctx.settings.pr.draft:
        return "somebody made it a draft. Mark it ready for review, then resume"
    heads = ctx.record.equivalent_heads
    approvals = feedback.approvals_lacking(seen.comments, seen.rules.approvals, heads)
    return "; ".join(filter(None, [approvals, _unresolved_threads(ctx, seen)])) or None


def _unresolved_threads(ctx: StepContext, seen: PrSnapshot) -> str | None:
    """Those that autopilot may resolve count only once it has had its turn, after CI."""
    record = ctx.record
    threads = open_threads(seen.comments, record.findings, ctx.reviewers.bots)
    names = [str(each) for each in threads if each.left_open or record.evidence.cleared == ctx.head]
    if not (seen.rules.resolved_threads and names):
        return None
    return (
        f"{seen.pull.target} requires resolved conversations, and these threads are open: "
        f"{listed(names)}. Resolve them on the forge, then resume"
    )


def new_findings(ctx: StepContext, seen: PrSnapshot) -> list[o.Outcome]:
    record, ledger = ctx.record, read_ledger(ctx.repo.home)
    reviews = feedback.without_answers(seen.comments, ledger.replies if ledger else ())
    said = [replace(item, text=ctx.secrets.mask(item.text)) for item in reviews]
    new = feedback.findings_in(said, ctx.reviewers.bots, record.findings, record.equivalent_heads)
    if not new:
        return []
    findings = with_new(record.findings, new)
    return [o.Reviewed(findings, record.size, new_round=not ctx.settings.review.enabled)]
