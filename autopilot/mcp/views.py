"""autopilot's records, as the results of tools."""

from datetime import datetime

from autopilot.hooks.store import current_hook_runs
from autopilot.mcp import results as r
from autopilot.mcp.truncation import first_lines, head
from autopilot.runs.inbox import InboxItem
from autopilot.runs.report import Overview, remarks, status_word
from autopilot.scheduler.schedules import Schedule
from autopilot.scheduler.time_parsing import find_zone

_MOST_REMARKS = 10
_MOST_HOOKS = 3


def plan_line(overview: Overview) -> r.PlanLine:
    return r.PlanLine(
        plan=overview.run.name,
        status=overview.state.status,
        running=overview.running,
        summary=overview.headline,
    )


def plan_standing(overview: Overview) -> r.PlanStanding:
    """Without its PRs, which take what room is left."""
    hook_runs, cost = current_hook_runs(overview.run), overview.cost
    failed = (f"{each.name}: {each.detail}" for each in hook_runs if each.status == "failed")
    return r.PlanStanding(
        **dict(plan_line(overview)),
        flags=overview.run.resume_options.flags,
        cost_usd=cost.usd,
        unpriced_jobs=cost.unpriced_jobs,
        failed_hooks=first_lines(failed, _MOST_HOOKS),
        prs=[],
    )


def pr_standing(overview: Overview, id: str) -> r.PrStanding:
    record, doing = overview.state.prs[id], overview.live.get(id)
    return r.PrStanding(
        id=id,
        title=record.title,
        status=overview.word(record.status),
        standing=overview.word(status_word(record, doing)),
        reason=record.error or (record.stop.reason if record.stop else None),
        now=doing.activity if doing else None,
        url=record.url,
        worktree=record.worktree,
        output=record.output or None,
        remarks=first_lines(remarks(record), _MOST_REMARKS),
        repairs=record.repairs_total,
        review_rounds=record.review_summary.rounds if record.review_summary else 0,
        active_seconds=record.active_seconds,
        cost_usd=overview.cost_of(id).usd,
        tokens=record.tokens,
    )


def question(item: InboxItem, evidence_limit: int) -> r.Question:
    return r.Question(
        id=item.id,
        kind=item.kind,
        target=item.target,
        node=item.node,
        question=item.question,
        evidence=head(item.evidence, evidence_limit),
        approve_with=f"autopilot approve {item.id}",
        reject_with=f"autopilot reject {item.id}",
    )


def schedule_line(schedule: Schedule) -> r.ScheduleLine:
    due = schedule.next_run
    return r.ScheduleLine(
        **schedule.model_dump(include={"id", "kind", "target", "cron", "tz", "max", "variables"}),
        next_run=due.astimezone(find_zone(schedule.tz)).isoformat() if due else None,
        last_outcome=schedule.last_run.outcome if schedule.last_run else None,
    )


def moment(epoch: float) -> str:
    return datetime.fromtimestamp(epoch).astimezone().isoformat(timespec="seconds")
