"""What a PR says on the forge: its statuses, its one comment and its replies."""

from autopilot.core.base import Sha
from autopilot.core.findings import Finding
from autopilot.core.text import counted, fenced, tail
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import Result
from autopilot.forges.text import as_code


def statuses(ctx: StepContext) -> dict[str, tuple[Result, str]]:
    """By name. A gate that is switched off has none."""
    record, shown = ctx.record, dict[str, tuple[Result, str]]()
    if ctx.settings.vetting:
        vetted = record.approach is not None
        shown["tech-vetting"] = ("passed", "Vetted" if vetted else "Not needed: adopted as it was")
    if ctx.settings.review.enabled:
        awaits_bot = ctx.reviewers.gate is not None and record.evidence.cleared != record.published
        reviewed = record.published in record.equivalent_heads and (
            record.evidence.reviewed == record.evidence.judged == record.patch
        )
        if record.open_findings:
            shown["greenlight"] = (
                "failed",
                f"{counted(len(record.open_findings), 'finding')} open",
            )
        elif record.failed_in_review:
            shown["greenlight"] = ("failed", "A criterion is not met")
        elif reviewed and not awaits_bot:
            shown["greenlight"] = ("passed", "No blocker or major remains")
        else:
            shown["greenlight"] = ("pending", "In review")
    return shown


def comment(ctx: StepContext) -> str:
    record = ctx.record
    lines = ["## autopilot", ""]
    lines += [f"- **{name}**: {text}" for name, (_, text) in statuses(ctx).items()]
    if summary := record.review_summary:
        rounds = counted(summary.rounds, "round")
        lines.append(f"- {rounds}, fixed {summary.fixed}, pushed back {summary.pushed_back}")
    if record.status == "blocked":
        lines.append(f"- **blocked**: {as_code(record.error or '')}")
    lines += _flaky_runs(ctx)
    if record.findings:
        lines += ["", "### Findings", "", *map(_finding, record.findings)]
    if record.approach:
        lines += ["", "### Vetted approach", "", fenced(record.approach)]
    return "\n".join(lines)


def reply(finding: Finding, head: Sha, *, quoted: bool) -> str:
    text = {
        "fixed": f"Addressed in {head}.",
        "declined": f"Not changed: {finding.reply}",
        "noted": "Noted in the run's report. It is minor, so it does not hold this PR back.",
    }[finding.status]
    return f"> {as_code(str(finding).splitlines()[0])}\n\n{text}" if quoted else text


def _flaky_runs(ctx: StepContext) -> list[str]:
    runs = ctx.record.failed_once
    return [line for run in runs for line in ("", f"{run}.", "", fenced(tail(run.output, 1500)))]


def _finding(finding: Finding) -> str:
    reply = f", because {as_code(finding.reply)}" if finding.reply else ""
    return f"- {as_code(str(finding))}: {finding.status}{reply}"
