"""The built-in triggers, except `create-pr`, which runs as a playbook: see `triggers`."""

import time
from collections.abc import Awaitable, Callable

from autopilot.agents.invoker import AgentRequest
from autopilot.agents.schemas import Review
from autopilot.core.base import Sha
from autopilot.core.cost import total
from autopilot.core.job_refs import JobRefs
from autopilot.core.text import counted, one_line
from autopilot.engine.context import RunContext
from autopilot.git.diff import read_diff
from autopilot.hooks.lessons import propose_lessons
from autopilot.hooks.model import HookResult, HookRun
from autopilot.hooks.report import overview_with_hooks
from autopilot.runs.report import summary_lines
from autopilot.storage.atomic_write import write_atomically

SESSION_LOG = "session-log.md"

_MAX_LOG_LINES = 200
_MAX_FINDINGS_SHOWN = 10


async def log_session(ctx: RunContext, hook_run: HookRun) -> HookResult:
    run, hook = ctx.run, hook_run.hook
    lines = [
        one_line(line, 300) for line in summary_lines(overview_with_hooks(run, run.latest_state()))
    ]
    if len(lines) > _MAX_LOG_LINES:
        lines[_MAX_LOG_LINES:] = [f"… and {len(lines) - _MAX_LOG_LINES} more lines"]
    title = f"# {hook_run.event.name}, {time.strftime('%Y-%m-%d %H:%M')}"
    parts = (title, one_line(hook.context, 1000), "\n".join(f"    {line}" for line in lines))
    file = (run.path if run.visible_state_file else run.folder) / SESSION_LOG
    write_atomically(file, ctx.secrets.mask("\n\n".join(filter(None, parts))) + "\n")
    shown = f"{run.name}/{SESSION_LOG}" if run.visible_state_file else file
    return HookResult("ran", f"wrote {shown}")


async def review_code(ctx: RunContext, hook_run: HookRun) -> HookResult:
    """Fails on a blocker or a major, which before a merge stops that merge."""
    span = await _range_to_review(ctx, hook_run)
    diff = await read_diff(ctx.repo, *span) if span else None
    if not (span and diff and diff.files):
        return HookResult("skipped", "there is no change to review")
    values = {"base": span[0], "diff": diff, "context": hook_run.hook.context}
    task, node = hook_run.event.node or "hooks", f"hook-{hook_run.id}"
    job_id = ctx.dispatcher.job_id(node, str(hook_run.attempt))
    request = AgentRequest(
        job_id,
        "review",
        task,
        span[1],
        "review-hook",
        values,
        refs=JobRefs(base=span[0]),
        passed_over=hook_run.passed_over,
    )
    try:
        agent, answer = await ctx.invoker.ask(request, Review)
    finally:
        cost = total([hook_run.cost, ctx.dispatcher.ledger.book(node).cost])
        hook_run.cost_usd, hook_run.unpriced_jobs = cost.usd, cost.unpriced_jobs
        hook_run.covered_usd = cost.covered_usd
    findings = [reported.finding(agent) for reported in answer.findings]
    findings.sort(key=lambda finding: not finding.blocks_merge)
    shown = [one_line(str(finding), 300) for finding in findings[:_MAX_FINDINGS_SHOWN]]
    handovers = (f"{name} kept failing, so another took over" for name in hook_run.passed_over)
    detail = "\n".join([", ".join([counted(len(findings), "finding"), *handovers]), *shown])
    return HookResult("failed" if any(f.blocks_merge for f in findings) else "ran", detail)


async def learn(ctx: RunContext, hook_run: HookRun) -> HookResult:
    asked = propose_lessons(ctx.run, ctx.secrets)
    if not asked:
        return HookResult("ran", "nothing new has recurred across PRs, so there is no lesson")
    return HookResult("ran", f"proposed {counted(len(asked), 'lesson')}: see `autopilot inbox`")


BUILT_INS: dict[str, Callable[[RunContext, HookRun], Awaitable[HookResult]]] = {
    "session-logger": log_session,
    "code-reviewer": review_code,
    "self-improving-agent": learn,
}


async def _range_to_review(ctx: RunContext, hook_run: HookRun) -> tuple[Sha, Sha] | None:
    """The base and head of the event's PR; else of all the work that the run has finished.

    Raises GitError if this clone lacks one of its commits: a review of the rest would mislead.
    """
    if pr := hook_run.event.facts.get("pr"):
        return (pr["base"], pr["head"]) if pr["head"] else None
    base = head = None
    for record in ctx.run.latest_state().prs.values():
        if not (record.base and record.landed):
            continue
        base = await ctx.repo.merge_base(base or record.landed, record.base)
        if head is None or await ctx.repo.is_ancestor(head, record.landed):
            head = record.landed
    return (base, head) if base and head else None
