"""What `report PLAN ID` prints: each step of one PR or task."""

import time
from collections.abc import Iterable, Iterator, Sequence

from autopilot.actions.inspect import (
    JobWithResult,
    diff_of,
    jobs_behind,
    jobs_of,
    why_no_logs,
    work_of,
)
from autopilot.cli.terminal import Verbatim
from autopilot.core.history import Range
from autopilot.core.problems import BadInput
from autopilot.core.text import listed, one_line, printable
from autopilot.runs.delivery_report import change_lines, requirement_lines
from autopilot.runs.report import Overview, doubt_lines, node_heading, situation, worth_knowing
from autopilot.runs.story import NOT_RECORDED, StoryStep, story_of
from autopilot.web.patch import split_patch

_MARKS = {"merged": "✓", "blocked": "✗", "person": "!", "working": "●"}
_OUTPUT_LINES = 8


def story_lines(overview: Overview, id: str, *, diffs: bool) -> Iterator[str]:
    if id not in (known := overview.state.nodes):
        kind, node = overview.run.kind, overview.run.words.node
        raise BadInput(f"this {kind} has no {node} {id!r}. Its {node}s: {listed(list(known), 30)}")
    record, story, jobs = overview.record(id), story_of(overview, id), jobs_of(overview.run, id)
    yield node_heading(overview, id)
    yield from _indented(situation(overview, id), 2)
    yield from _indented((one_line(remark, 400) for remark in worth_knowing(record)), 2)
    yield from doubt_lines(overview.doubts_about(id))
    if overview.is_plan_node(id):
        yield from requirement_lines(overview.state)
        yield from change_lines(overview.state, overview.run.handle)
    if not story.complete:
        yield f"  {NOT_RECORDED}"
    for step in story.steps:
        yield _heading(step)
        yield from _indented(_details(step, jobs), 8)
        if step.entry.diff:
            yield from _diff_lines(overview, id, "        changed", step.entry.diff, diffs)
    # The diff of its only edit has just been shown.
    shown = [step.entry.diff for step in story.steps]
    for heading, commits in work_of(record).items():
        yield from _diff_lines(
            overview, id, f"  {heading}", commits, diffs and commits not in shown
        )
    if record.implemented and not jobs:
        yield f"  {why_no_logs(overview)}"
    if work_of(record) and not diffs:
        yield f"  With the diffs: autopilot report {overview.run.handle} {id} --diff"


def _heading(step: StoryStep) -> str:
    entry = step.entry
    by = step.who and f", {step.who}"
    when = time.strftime(" (%a %H:%M)", time.localtime(entry.at)) if entry.at else ""
    return f"{step.number:4} {_MARKS.get(step.tone, '·')} {step.title}{one_line(by)}{when}"


def _details(step: StoryStep, jobs: Sequence[JobWithResult]) -> Iterator[str]:
    entry = step.entry
    if entry.cause:
        causes = " and ".join(f"step {cause.number}" for cause in step.causes)
        yield f"because{causes and f' of {causes}'}: {one_line(entry.cause, 300)}"
    yield from step.text.splitlines()
    yield from (one_line(item, 600) for item in entry.items)
    for ruling in entry.rulings:
        yield one_line(f"{'✓' if ruling.passed else '✗'} {ruling.text} ({ruling.grounds})", 400)
    for finding in entry.findings:
        reply = f" ({finding.reply})" if finding.reply else ""
        status = "raised" if finding.status == "open" else finding.status
        by = f"{finding.by}: " if finding.source and finding.by else ""
        yield one_line(f"{by}{status} {finding}{reply}", 800)
    if entry.kind == "vetted" and entry.evidence:
        yield f"approach: {one_line(entry.evidence, 300)}"
    if entry.kind in ("failed", "flaky"):
        printed = [line for line in printable(entry.evidence).splitlines() if line.strip()]
        yield from (f"| {line[:200]}" for line in printed[-_OUTPUT_LINES:])
        yield from (f"log: {job.log.path}" for job in jobs_behind(entry, jobs))


def _diff_lines(
    overview: Overview, id: str, label: str, commits: Range, in_full: bool
) -> Iterator[str]:
    diff = diff_of(overview, id, commits)
    files = [f"{file.path} +{file.added} -{file.removed}" for file in split_patch(diff.text)]
    yield f"{label}: {diff.missing or listed(files) or 'nothing'}"
    if in_full and files:
        yield Verbatim(diff.text[diff.text.index("diff --git ") :])


def _indented(lines: Iterable[str], width: int) -> Iterator[str]:
    return (" " * width + line for line in lines)
