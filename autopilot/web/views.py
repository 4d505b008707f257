"""A run and its nodes as the templates see them. Files are read only when they are needed."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

from autopilot.actions.inspect import last_activity_time
from autopilot.actions.status import Edges, edges
from autopilot.config.secrets import known_secrets
from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput
from autopilot.core.secrets import Secrets
from autopilot.core.state import NodeState
from autopilot.core.step_names import step_name
from autopilot.core.text import one_line
from autopilot.hooks.model import HookRun
from autopilot.hooks.store import current_hook_runs
from autopilot.jobs.journal import Event, read_journal
from autopilot.playbooks.identity import PlaybookRun
from autopilot.runs.control import node_version
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, Reply, item_id
from autopilot.runs.live_status import LiveStatus
from autopilot.runs.report import Overview, next_command, reason_of
from autopilot.runs.run_spec import RUN_FILE, RunSpec
from autopilot.storage.state_paths import RepoStateDir, modified
from autopilot.web.graph import Graph, lay_out
from autopilot.web.timeline import Axis, Span, spans_of

# Each has a colour, and a mark for those who cannot tell the colours apart.
TONES = {
    "merged": "✓",
    "working": "●",
    "waiting": "◔",
    "person": "!",
    "blocked": "✕",
    "skipped": "–",
    "pending": "○",
}
REQUIREMENT_TONES = {"met": "merged", "unmet": "blocked", "unchecked": "person", "open": "pending"}
HOOK_TONES = {
    "ran": "merged",
    "failed": "blocked",
    "skipped": "skipped",
    "running": "working",
    "left": "working",
    "asked": "person",
    "waiting": "waiting",
    "pending": "pending",
}

_NOT_BEGUN = "It is planned, and has yet to be started."

# By plan file and its time of change, since reading 200 specs takes longer than drawing them.
_edges_read: dict[str, tuple[object, Edges]] = {}


@dataclass
class NodeView:
    """A PR, a playbook's task, or the plan's own node."""

    run: "RunView"
    id: str
    record: NodeState
    live: LiveStatus | None

    @cached_property
    def reply(self) -> Reply | None:
        """A person's answer that no run has acted on yet."""
        stop = self.record.stop
        return Inbox(self.run.target.home).reply_to(stop.item) if stop and stop.item else None

    @property
    def is_plan(self) -> bool:
        return self.run.overview.is_plan_node(self.id)

    @property
    def in_progress(self) -> bool:
        if self.is_plan:
            return self._standing not in ("done", "idle", "blocked")
        return self.record.active and not self.record.left_open

    @property
    def counts_as_pr(self) -> bool:
        return self.id in self.run.to_merge

    @property
    def is_pr(self) -> bool:
        """Of a playbook's tasks, only one that has opened a PR is."""
        return self.counts_as_pr and (self.run.target.kind == "plan" or bool(self.record.number))

    @cached_property
    def _standing(self) -> str:
        return self.run.overview.standing(self.id)

    @property
    def tone(self) -> str:
        if self.record.parked:
            return "waiting" if self.reply else "person"
        if self.is_plan and self._standing in ("done", "idle"):
            return "merged" if self._standing == "done" else "pending"
        if self.record.left_open:
            return "merged"
        if not self.in_progress:
            return self.record.status
        at_work = self.live and self._standing != "waiting"
        return "working" if at_work else "waiting"

    @property
    def word(self) -> str:
        if self.record.status == "merged" and not self.record.parked:
            return self.run.merged_word
        if self.reply:
            return "approved" if self.reply.approved else "rejected"
        word = step_name(self._standing)
        return f"stopped at {word}" if self.tone == "waiting" and self._stopped else word

    @property
    def _stopped(self) -> bool:
        return not self.run.overview.running and not (
            self.record.stop or self.record.awaits_amendment
        )

    @property
    def reason(self) -> str:
        """Why it is not moving, or else what it is doing."""
        record = self.record
        if self.reply:
            return "That takes effect when the run is resumed."
        if reason := reason_of(record):
            return reason
        if self.live:
            return self.live.activity
        if self.is_plan:
            return ""
        if record.status == "pending" and (tasks := self.run.fallbacks.get(self.id)):
            return f"fallback for {', '.join(tasks)}"
        if record.status == "pending":
            ahead = [id for id in self.run.needs[self.id] if not self.run.nodes[id].record.finished]
        else:
            ahead = record.parents if record.active else []
        return f"waits for {', '.join(ahead)}" if ahead else ""

    @property
    def cost(self) -> str:
        return self.run.overview.cost_of(self.id).figure

    @property
    def next_command(self) -> str | None:
        return next_command(self.run.overview, self.id)

    @property
    def may_retry(self) -> bool:
        return self.next_command is not None and not self.record.parked

    @property
    def may_redirect(self) -> bool:
        """One that waits for a person is answered instead."""
        return self.may_skip and self.record.active and not self.record.parked

    @property
    def may_skip(self) -> bool:
        record = self.record
        over = record.status in ("merged", "skipped") or record.left_open
        return not (self.is_plan or over or record.merging or record.reverting)

    @property
    def may_revert(self) -> bool:
        return self.run.may_revert and self.record.status == "merged" and not self.record.reverting

    @property
    def dependants(self) -> list[str]:
        """Those that would be skipped with it."""
        needs = self.run.needs
        found = [self.id]
        for id in found:
            found += [other for other in needs if id in needs[other] and other not in found]
        return [id for id in found[1:] if not self.run.nodes[id].record.finished]

    @property
    def version(self) -> str:
        return node_version(self.record)

    @property
    def forge_url(self) -> str | None:
        """state.json is in the repository, so anybody may have written `javascript:` there."""
        url = self.record.url
        return url if url and url.startswith(("https://", "http://")) else None

    @cached_property
    def spans(self) -> list[Span]:
        going = self.live or self.record.parked or (self.in_progress and self.run.overview.running)
        job_end = partial(last_activity_time, self.run.overview.run.home)
        return spans_of(self.run.events[self.id], self.run.now if going else None, job_end)

    @cached_property
    def axis(self) -> Axis:
        return Axis.over(self.spans)


class RunView:
    """A plan, or one run of a playbook."""

    def __init__(self, overview: Overview) -> None:
        self.overview, self.state, self.target = overview, overview.state, overview.run
        self.key = self.target.folder.name  # safe in a URL, whatever the plan is called
        self.uid = f"{self.target.home.folder.name}-{self.key}"  # among those of all repositories
        self.name = (self.state.name or self.target.path.name) + _variables(self.target)
        self.at_work = overview.running or bool(overview.live)  # jobs outlive their run
        self.noun, self.merged_word = self.target.words.node, overview.word("merged")
        # While nothing runs, the clock is read by the minute, so that the page does not change.
        self.now = time.time() if self.at_work else time.time() // 60 * 60
        self.nodes = {
            id: NodeView(self, id, overview.record(id), overview.live.get(id))
            for id in self.state.nodes
        }
        self.to_merge = overview.to_merge
        self.counts = Counter(self.nodes[id].tone for id in self.to_merge)

    @property
    def badge(self) -> tuple[str, str]:
        """Its tone and its word."""
        status = self.state.status
        if self.overview.errors:
            return "blocked", "invalid"
        if status == "done":
            return "merged", "done"
        if self.at_work:
            return "working", "running" if self.overview.running else "working"
        if any(node.tone == "person" for node in self.nodes.values()):
            return "person", "needs you"
        if self.why_stopped:
            by_hand = self.cancelled and not self.stopped_by_deadline
            return ("waiting", "cancelled") if by_hand else ("person", "stopped")
        return ("waiting", "stopped") if status == "in_progress" else (status, status)

    @property
    def stopped(self) -> bool:
        return self.state.status in ("pending", "in_progress") and not self.overview.running

    @cached_property
    def spec(self) -> RunSpec | None:
        return self.target.spec()

    @property
    def version(self) -> str:
        return run_version(self.target)

    @property
    def cancelled(self) -> bool:
        """By a person, or by its deadline."""
        return not self.overview.running and bool(self.spec and self.spec.ending == "cancelled")

    @property
    def overdue(self) -> bool:
        """Whether it would go on without the deadline that it has."""
        return not self.overview.running and self.overview.options.is_overdue(time.time())

    @property
    def stopped_by_deadline(self) -> bool:
        ended_at = modified(self.target.folder / RUN_FILE)
        return self.cancelled and self.overview.options.is_overdue(ended_at)

    @cached_property
    def why_stopped(self) -> str:
        """Empty unless a resume is what it needs."""
        if self.overview.running or self.overview.errors or not self.spec:
            return ""
        if any(hook.status == "waiting" for hook in self.hooks) and not self.stopped:
            return "A hook waits for the run to be resumed."
        if not self.stopped:
            return ""
        if self.at_work:
            return "The run has stopped, and its agents work on. Nothing merges until it resumes."
        if self.cancelled:
            return "Its deadline stopped it." if self.stopped_by_deadline else "It was cancelled."
        if self.spec.ending == "unfinished":
            return "It was cut short, and needs a resume." if self.state.run_id else _NOT_BEGUN
        nodes = self.nodes.values()
        if any(node.reply for node in nodes):
            return "It has your answer, and needs a resume to act on it."
        asks = self.state.invalid_edit or any(node.record.parked for node in nodes)
        return "" if asks else "It has work left, and needs a resume."

    @property
    def waiting_for_you(self) -> int:
        questions = sum(node.tone == "person" for node in self.nodes.values())
        return questions + sum(h.status == "asked" for h in self.hooks) + bool(self.why_stopped)

    @property
    def unfinished(self) -> list[str]:
        return [id for id, record in self.to_merge.items() if not record.finished]

    @property
    def may_amend(self) -> bool:
        run = self.target
        return run.kind == "plan" and not (run.lone_spec or run.is_revert or self.overview.errors)

    @property
    def may_revert(self) -> bool:
        return (
            self.target.kind == "plan" and not self.target.is_revert and self.counts["merged"] > 0
        )

    @property
    def agents(self) -> list[str]:
        return sorted({name for node in self.nodes.values() for name in node.record.authors})

    @cached_property
    def hooks(self) -> list[HookRun]:
        return current_hook_runs(self.target)

    @cached_property
    def events(self) -> dict[str, list[Event]]:
        by_node = defaultdict(list)
        for event in read_journal(self.target.folder):
            by_node[event.node].append(event)
        return by_node

    @cached_property
    def _edges(self) -> Edges:
        run = self.target
        file = run.config_file if isinstance(run, PlaybookRun) else run.path / "plan.yaml"
        stamp = file.exists() and file.stat().st_mtime_ns, list(self.nodes)
        if _edges_read.get(str(file), (None,))[0] != stamp:
            _edges_read[str(file)] = stamp, edges(self.overview)
        return _edges_read[str(file)][1]

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        return self._edges[0]

    @property
    def fallbacks(self) -> dict[str, list[str]]:
        return self._edges[1]

    @cached_property
    def graph(self) -> Graph:
        return lay_out(self.needs, self.fallbacks)

    @cached_property
    def spans(self) -> list[Span]:
        return [span for node in self.nodes.values() for span in node.spans]

    @cached_property
    def axis(self) -> Axis:
        return Axis.over(self.spans)


def run_version(run: RunRef) -> str:
    """Changes with what Resume would do, and with a `cancel` from elsewhere."""
    spec = run.spec()
    return item_id(run.resume_options.flags, spec and spec.ending == "cancelled")


def assignments(home: RepoStateDir, variables: Mapping[str, str]) -> list[str]:
    """A playbook's variables. Without the settings secrets cannot be masked, so no value shows."""
    try:
        mask = _secrets(home.checkout, time.time() // 60).mask if variables else str
    except BadInput:
        return list(variables)
    return [f"{name}={one_line(mask(value), 60)}" for name, value in variables.items()]


def _variables(run: RunRef) -> str:
    """They tell the runs of one playbook apart."""
    with suppress(BadInput):
        if isinstance(run, PlaybookRun) and (given := run.config().variables):
            return f" ({', '.join(assignments(run.home, given))})"
    return ""


@lru_cache(maxsize=32)
def _secrets(checkout: Path, minute: float) -> Secrets:
    return known_secrets(read_settings(checkout)[0], checkout, os.environ)


def nodes_of(runs: Iterable[RunView]) -> list[NodeView]:
    return [node for run in runs for node in run.nodes.values()]
