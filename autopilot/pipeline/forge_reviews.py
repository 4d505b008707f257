"""What reviewers on the forge mean for a PR: findings, the gating bot's verdict and approvals."""

import time
from dataclasses import dataclass

from autopilot.core import outcomes as o
from autopilot.core.findings import merge_findings
from autopilot.engine.step_context import StepContext
from autopilot.gates import feedback
from autopilot.pipeline.pr_snapshot import PrSnapshot


@dataclass
class BotGate:
    ctx: StepContext
    since: float  # by a clock that stands still while the machine sleeps
    asked_at: float | None = None  # when the gate was triggered, by the forge's clock

    async def poll(self, seen: PrSnapshot) -> list[o.Outcome] | str | None:
        """None once the gating bot has reviewed this patch, or if there is none."""
        ctx, reviewers = self.ctx, self.ctx.reviewers
        if (name := reviewers.gate) is None:
            return None
        bot = reviewers.bots[name]
        if self.asked_at is None:
            key = f"{name}-{ctx.record.patch}"
            text = bot.trigger or f"Waiting for {name} to review {ctx.head}."
            self.asked_at = await ctx.forge.comment(ctx.number, key, text, verbatim=True)
        answer = feedback.gate_answer(
            seen.comments, bot, ctx.record.equivalent_heads, self.asked_at
        )
        if answer == "answered":
            return None
        if answer is None and time.monotonic() - self.since < bot.wait:
            return f"a review by {name}"
        why = "was rate-limited" if answer else "stayed silent"
        return [o.GateLapsed(name), o.Flagged(f"{name} {why}, so the next reviewer stood in")]


def waits_for_people(ctx: StepContext, seen: PrSnapshot) -> str | None:
    if seen.pull.draft and not ctx.settings.pr.draft:
        return "somebody made it a draft. Mark it ready for review, then resume"
    return feedback.approvals_lacking(
        seen.comments, seen.rules.approvals, ctx.record.equivalent_heads
    )


def new_findings(ctx: StepContext, seen: PrSnapshot) -> list[o.Outcome]:
    record = ctx.record
    raised = feedback.findings_in(seen.comments, ctx.reviewers.bots)
    for finding in raised:
        finding.text = ctx.secrets.mask(finding.text)
    findings = merge_findings(record.findings, raised, whole_review=False)
    if len(findings) == len(record.findings):
        return []
    return [o.Reviewed(findings, record.size, new_round=not ctx.settings.review.enabled)]
