"""autopilot's records, as the results of tools."""

from datetime import datetime
from pathlib import Path

from autopilot.core.delivery import Amendment, RequirementState
from autopilot.core.plan import PLAN_NODE
from autopilot.core.problems import errors
from autopilot.core.text import one_line, printable, tail
from autopilot.hooks.store import current_hook_runs
from autopilot.mcp import results as r
from autopilot.mcp.truncation import SizeBudget, first_lines, head
from autopilot.playbooks.reader import read_playbook
from autopilot.runs.delivery_report import verdicts, ways_on
from autopilot.runs.inbox import InboxItem
from autopilot.runs.report import Overview, reason_of, remarks
from autopilot.scheduler.schedules import Schedule
from autopilot.scheduler.time_parsing import find_zone

_MAX_REMARKS = 10
_MAX_HOOKS = 3
_SHORT = 400  # characters
_MAX_DIFF = 10_000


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
    """Without its PRs and requirements, which are added as far as they fit."""
    hook_runs, cost = current_hook_runs(overview.run), overview.cost
    failed = (f"{each.name}: {each.detail}" for each in hook_runs if each.status == "failed")
    return r.PlanDetail(
        **dict(plan_line(overview)),
        flags=overview.run.resume_options.flags,
        cost_usd=cost.usd,
        unpriced_jobs=cost.unpriced_jobs,
        estimated=cost.estimated,
        failed_hooks=first_lines(failed, _MAX_HOOKS),
        prs=[],
        invalid_edit=overview.state.invalid_edit,
        next=[f"{why}: {how}" for why, how in ways_on(overview.state, overview.run.handle).items()],
    )


def add_delivery(shown: r.PlanDetail, overview: Overview, budget: SizeBudget) -> None:
    """In the room of the PRs, and never in all of it."""
    state = overview.state
    requirements = (_requirement_line(*each) for each in verdicts(state))
    shown.requirements = budget.take("prs", requirements, most=6000)
    if state.plan and budget.take("prs", [own := pr_detail(overview, PLAN_NODE)]):
        shown.plan_node = own
    shown.amendments = budget.take("prs", map(_amendment_line, state.amendments[::-1]), most=3000)
    findings = (one_line(str(finding), _SHORT) for finding in state.plan_findings)
    shown.plan_findings = budget.take("prs", findings, most=1500)


def _requirement_line(id: str, verdict: RequirementState) -> r.RequirementLine:
    return r.RequirementLine(
        id=id,
        **verdict.model_dump(include={"status", "text", "reason", "check", "check_result"}),
        output="" if verdict.status == "met" else tail(printable(verdict.output), _SHORT),
        prs=first_lines(verdict.prs, _MAX_REMARKS),
    )


def _amendment_line(amendment: Amendment) -> r.AmendmentLine:
    return r.AmendmentLine(
        by=amendment.by,
        why=one_line(amendment.cause, _SHORT),
        what=one_line(str(amendment), _SHORT),
        summary=one_line(amendment.summary, _SHORT),
        remarks=first_lines((one_line(remark, _SHORT) for remark in amendment.remarks), 3),
    )


def amended(amendment: Amendment, diff: str) -> r.Amended:
    findings = (f"vetting: {finding}" for finding in amendment.findings)
    return r.Amended(
        what=str(amendment),
        summary=amendment.summary,
        diff=head(diff, _MAX_DIFF),
        remarks=first_lines([*amendment.remarks, *findings], _MAX_REMARKS),
    )


def pr_detail(overview: Overview, id: str) -> r.PrDetail:
    record, live = overview.record(id), overview.live.get(id)
    return r.PrDetail(
        id=id,
        title=record.title,
        status=overview.word(record.status),
        standing=overview.word(overview.standing(id)),
        reason=reason_of(record),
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
