"""autopilot's records, as the results of tools."""

from datetime import datetime
from pathlib import Path

from autopilot.core.problems import errors
from autopilot.hooks.store import current_hook_runs
from autopilot.mcp import results as r
from autopilot.mcp.truncation import first_lines, head
from autopilot.playbooks.reader import read_playbook
from autopilot.runs.inbox import InboxItem
from autopilot.runs.report import Overview, remarks, status_word
from autopilot.scheduler.schedules import Schedule
from autopilot.scheduler.time_parsing import find_zone

_MAX_REMARKS = 10
_MAX_HOOKS = 3


def plan_line(overview: Overview) -> r.PlanLine:
    return r.PlanLine(
        plan=overview.run.name,
        status=overview.state.status,
        running=overview.running,
        summary=overview.headline,
    )


def playbook_line(name: str, path: Path, checkout: Path) -> r.PlaybookLine:
    parsed = read_playbook(path, checkout)
    if playbook := parsed.playbook:
        description = playbook.description
        variables = {key: default or "" for key, default in playbook.variables.items()}
    else:
        description, variables = f"not valid: {errors(parsed.problems)[0]}", {}
    file = str(path.relative_to(checkout) if path.is_relative_to(checkout) else path)
    return r.PlaybookLine(name=name, path=file, description=description, variables=variables)


def plan_detail(overview: Overview) -> r.PlanDetail:
    """Without its PRs, which are added as far as they fit."""
    hook_runs, cost = current_hook_runs(overview.run), overview.cost
    failed = (f"{each.name}: {each.detail}" for each in hook_runs if each.status == "failed")
    return r.PlanDetail(
        **dict(plan_line(overview)),
        flags=overview.run.resume_options.flags,
        cost_usd=cost.usd,
        unpriced_jobs=cost.unpriced_jobs,
        failed_hooks=first_lines(failed, _MAX_HOOKS),
        prs=[],
    )


def pr_detail(overview: Overview, id: str) -> r.PrDetail:
    record, live = overview.state.prs[id], overview.live.get(id)
    return r.PrDetail(
        id=id,
        title=record.title,
        status=overview.word(record.status),
        standing=overview.word(status_word(record, live)),
        reason=record.error or (record.stop.reason if record.stop else None),
        now=live.activity if live else None,
        url=record.url,
        worktree=record.worktree,
        output=record.output or None,
        remarks=first_lines(remarks(record), _MAX_REMARKS),
        repairs=record.repairs_total,
        review_rounds=record.review_summary.rounds if record.review_summary else 0,
        active_seconds=record.active_seconds,
        cost_usd=overview.cost_of(id).usd,
        tokens=record.tokens,
    )


def question(item: InboxItem, evidence_limit: int) -> r.Question:
    return r.Question(
        **item.model_dump(include={"id", "target", "node", "question"}),
        kind="question" if item.from_agent else item.kind,
        evidence=head(item.evidence, evidence_limit),
        approve_with=f"autopilot approve {item.id}{' --note ANSWER' if item.from_agent else ''}",
        reject_with=f"autopilot reject {item.id}",
    )


def schedule_line(schedule: Schedule) -> r.ScheduleLine:
    due = schedule.next_run
    return r.ScheduleLine(
        **schedule.model_dump(include={"id", "kind", "target", "cron", "tz", "max", "variables"}),
        next_run=due.astimezone(find_zone(schedule.tz)).isoformat() if due else None,
        flags=schedule.flags,
        last_outcome=schedule.last_run.outcome if schedule.last_run else None,
    )


def iso_time(epoch: float) -> str:
    return datetime.fromtimestamp(epoch).astimezone().isoformat(timespec="seconds")
