"""The built-in triggers, but for `create-pr`, which is a playbook: see `triggers`."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from autopilot.agents.invoker import AgentRequest
from autopilot.agents.schemas import Review
from autopilot.core.base import Sha
from autopilot.core.text import counted, one_line
from autopilot.engine.context import Workshop
from autopilot.git.diff import read_diff
from autopilot.hooks.lessons import propose_lessons
from autopilot.hooks.model import HookResult, HookRun
from autopilot.runs.identity import Target
from autopilot.runs.report import Overview, report_lines
from autopilot.storage.atomic_write import write_atomically

SESSION_LOG = "session-log.md"

_MAX_LOG_LINES = 200
_MAX_FINDINGS_SHOWN = 10


@dataclass(frozen=True)
class BuiltInCall:
    shop: Workshop
    target: Target
    hook_run: HookRun
    job_id: str


async def log_session(call: BuiltInCall) -> HookResult:
    target, hook = call.target, call.hook_run.hook
    lines = [one_line(line, 300) for line in report_lines(Overview(target, target.latest_state()))]
    lines = [line for line in lines if not line.startswith("Carry on with")]
    if len(lines) > _MAX_LOG_LINES:
        lines[_MAX_LOG_LINES:] = [f"… and {len(lines) - _MAX_LOG_LINES} more lines"]
    title = f"# {call.hook_run.occasion.event}, {time.strftime('%Y-%m-%d %H:%M')}"
    parts = (title, one_line(hook.context, 1000), "\n".join(f"    {line}" for line in lines))
    file = (target.path if target.visible_state_file else target.run.folder) / SESSION_LOG
    secrets = call.shop.outfit.project.secrets
    write_atomically(file, secrets.mask("\n\n".join(filter(None, parts))) + "\n")
    shown = f"{target.name}/{SESSION_LOG}" if target.visible_state_file else file
    return HookResult("ran", f"wrote {shown}")


async def review_code(call: BuiltInCall) -> HookResult:
    """Fails on a blocker or a major, which before a merge stops that merge."""
    span = await _work_so_far(call)
    diff = await read_diff(call.shop.outfit.project.repo, *span) if span else None
    if not (span and diff and diff.files):
        return HookResult("skipped", "there is no change to review")
    values = {"base": span[0], "diff": diff, "context": call.hook_run.hook.context}
    task = call.hook_run.occasion.node or "hooks"
    assignment = AgentRequest(call.job_id, "review", task, span[1], "review-hook", values)
    agent, answer = await call.shop.invoker.ask(assignment, Review)
    findings = [raised.finding(agent) for raised in answer.findings]
    findings.sort(key=lambda finding: not finding.holds_back)
    shown = [one_line(str(finding), 300) for finding in findings[:_MAX_FINDINGS_SHOWN]]
    detail = "\n".join([counted(len(findings), "finding"), *shown])
    return HookResult("failed" if any(f.holds_back for f in findings) else "ran", detail)


async def learn(call: BuiltInCall) -> HookResult:
    asked = propose_lessons(call.target, call.shop.outfit.project.secrets)
    if not asked:
        return HookResult("ran", "nothing new has recurred across PRs, so there is no lesson")
    return HookResult("ran", f"proposed {counted(len(asked), 'lesson')}: see `autopilot inbox`")


BUILT_INS: dict[str, Callable[[BuiltInCall], Awaitable[HookResult]]] = {
    "session-logger": log_session,
    "code-reviewer": review_code,
    "self-improving-agent": learn,
}


async def _work_so_far(call: BuiltInCall) -> tuple[Sha, Sha] | None:
    """The base and head of the event's PR; else of all the work that the run has finished."""
    target, repo = call.target, call.shop.outfit.project.repo
    if pr := call.hook_run.occasion.facts.get("pr"):
        return (pr["base"], pr["head"]) if pr["head"] else None
    base = head = None
    for record in target.latest_state().prs.values():
        if not (record.base and record.landed):
            continue
        base = await repo.merge_base(base or record.landed, record.base)
        if head is None or await repo.is_ancestor(head, record.landed):
            head = record.landed
    return (base, head) if base and head else None
