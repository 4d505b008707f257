"""Which findings are due an answer on the forge, and which threads autopilot may resolve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autopilot.core.findings import Finding
from autopilot.core.settings import BotSettings
from autopilot.core.text import one_line
from autopilot.forges.feedback import Feedback
from autopilot.gates.feedback import bot_of, is_praise


@dataclass(frozen=True)
class Thread:
    first: Feedback
    findings: list[Finding]
    left_open: str | None  # why autopilot may not resolve it

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.first.file, self.first.line) if part)
        why = f" ({self.left_open})" if self.left_open else ""
        return f"{self.first.author}'s on {one_line(place)}{why}"


@dataclass(frozen=True)
class Reply:
    finding: Finding
    partial: bool  # it answers one item or one version of the comment, and must say which
    resolve: bool
    final: bool  # nothing is left to do about this finding


def open_threads(
    feedback: Sequence[Feedback], findings: Sequence[Finding], bots: Mapping[str, BotSettings]
) -> list[Thread]:
    comments: dict[str, list[Feedback]] = {}
    for item in feedback:
        if item.thread and not item.resolved:
            comments.setdefault(item.thread, []).append(item)
    threads = []
    for said in comments.values():
        ours = [finding for finding in findings if finding.source in {item.id for item in said}]
        threads.append(Thread(said[0], ours, _why_left_open(said, ours, bots)))
    return threads


def replies_due(
    feedback: Sequence[Feedback],
    findings: Sequence[Finding],
    bots: Mapping[str, BotSettings],
    *,
    must_resolve: bool,
) -> list[Reply]:
    """A fix resolves its thread. With `must_resolve`, so does a reason or a note.

    A finding whose thread stays open is due again, and the forge posts its reply only once.
    """
    said = {item.id: item for item in feedback}
    threads = {f.id: each for each in open_threads(feedback, findings, bots) for f in each.findings}
    settled = ("fixed", "declined", "noted") if must_resolve else ("fixed",)
    replies = []
    for finding in findings:
        thread, item = threads.get(finding.id), said.get(finding.source or "")
        resolve = bool(
            thread and not thread.left_open and all(f.status in settled for f in thread.findings)
        )
        due = resolve or finding.status in ("fixed", "declined")
        if not finding.source or finding.answered or not due:
            continue
        first = next(other for other in findings if other.source == finding.source)
        listed = bool(item and item.channel != "inline" and bot_of(item, bots))
        last = thread is not None and finding is thread.findings[-1]
        partial, final = listed or finding is not first, resolve or not thread
        replies.append(Reply(finding, partial, resolve and last, final))
    return replies


def _why_left_open(
    said: Sequence[Feedback], findings: Sequence[Finding], bots: Mapping[str, BotSettings]
) -> str | None:
    if any(finding.answered for finding in findings):
        return "reopened"
    read = {finding.source for finding in findings}
    if said[0].id not in read:
        return "not answered"
    for item in said[1:]:
        if bot_of(item, bots):
            continue
        if item.after_answer or not (item.id in read or (item.writer and is_praise(item))):
            return f"{item.author} replied"
    return None
