"""What the page of one PR or task shows, and its part of the HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass

from autopilot.actions.inspect import (
    JobWithResult,
    diff_of,
    jobs_behind,
    jobs_of,
    why_no_logs,
    work_of,
)
from autopilot.core.history import Range
from autopilot.runs.logs import secret_mask
from autopilot.runs.story import StoryStep, story_of
from autopilot.web.conversation import ConversationView, conversation_view
from autopilot.web.patch import MOST_LINES, FilePatch, split_patch
from autopilot.web.views import NodeView

_LOG_CHARS = 60_000
_MOST_LOG_CHARS = 1_000_000  # while a person reads its middle
_LEAST_LINES = 40  # of one diff, however many there are


@dataclass(frozen=True)
class DiffView:
    files: list[FilePatch]
    missing: str
    command: str  # that prints all of it


class StoryView:
    """`lines` are shared among the diffs of its steps."""

    def __init__(self, node: NodeView, lines: int, jobs: Sequence[JobWithResult] = ()) -> None:
        story = story_of(node.run.overview, node.id)
        self.node, self.steps, self.complete, self._jobs = node, story.steps, story.complete, jobs
        self._share = max(
            lines // max(sum(bool(s.entry.diff) for s in self.steps), 1), _LEAST_LINES
        )

    def logs(self, step: StoryStep) -> list[JobWithResult]:
        return jobs_behind(step.entry, self._jobs)

    def diff(self, commits: Range, lines: int | None = None) -> DiffView:
        run, id = self.node.run, self.node.id
        diff = diff_of(run.overview, id, commits)
        command = f"autopilot report {run.target.handle} {id} --diff"
        return DiffView(split_patch(diff.text, lines or self._share), diff.missing, command)


@dataclass(frozen=True)
class LogView:
    job: JobWithResult
    text: str
    start: int
    is_cut: bool
    conversation: ConversationView | None = None  # of an agent; then `start` counts its entries


def node_values(node: NodeView, place: str) -> dict[str, object]:
    """For node.html. `place` is like `3`, a job's number, or `3:5000`, with where its log starts.

    Without them, the page follows the end of the latest log.
    """
    jobs = jobs_of(node.run.target, node.id)
    story, work = StoryView(node, MOST_LINES, jobs), work_of(node.record)
    return {
        "run": node.run,
        "node": node,
        "story": story,
        "jobs": jobs,
        "log": _log(node, jobs, place) if jobs else None,
        "no_logs": why_no_logs(node.run.overview) if node.record.implemented else "",
        "work": {heading: story.diff(commits, MOST_LINES) for heading, commits in work.items()},
    }


def _log(node: NodeView, jobs: Sequence[JobWithResult], place: str) -> LogView:
    number, _, wanted = place.partition(":")
    job = next((job for job in jobs if str(job.number) == number), jobs[-1])
    whole, start = job.log.read(), int(wanted[:12]) if wanted.isdecimal() else None
    ended = bool(job.result or not node.live)
    if said := conversation_view(whole, secret_mask(node.run.target), start=start, ended=ended):
        return LogView(job, "", said.start, said.is_cut, said)
    if start is None or start > len(whole):  # a log that outgrows its limit loses its start
        start = max(len(whole) - _LOG_CHARS, 0)
    text = whole[start : start + _MOST_LOG_CHARS]
    return LogView(job, text, start, len(text) < len(whole))
