"""The status of a run, in words. Reads saved files only: no lock, no network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from autopilot.core.cost import Cost, total
from autopilot.core.plan import PLAN_NODE
from autopilot.core.state import NodeState, State
from autopilot.core.text import counted, listed, one_line
from autopilot.runs.delivery_report import delivery_lines, tally, ways_on
from autopilot.runs.identity import RunRef
from autopilot.runs.live_status import LiveStatus
from autopilot.runs.run_spec import RunOptions
from autopilot.storage.state_paths import modified

_MARKS = {
    **dict.fromkeys(("merged", "done", "ready"), "✓"),
    **dict.fromkeys(("dropped", "skipped", "reverted"), "-"),
    "blocked": "✗",
}
_PLAN_TITLE = "Acceptance and amendments"


@dataclass(frozen=True)
class Overview:
    run: RunRef
    state: State
    running: bool = False
    live: dict[str, LiveStatus] = field(default_factory=dict)
    hook_lines: Sequence[str] = ()
    hook_cost: Cost = field(default_factory=Cost)
    errors: Sequence[str] = ()  # in its plan or its state.json, each with file, line and fix

    @property
    def unreadable(self) -> bool:
        """Nothing is known of it but its `errors`."""
        return bool(self.errors) and not self.state.prs

    def word(self, status: str) -> str:
        return self.run.words.status(status)

    @property
    def options(self) -> RunOptions:
        """Those that still apply."""
        spec = self.run.spec() if self.state.status != "done" else None
        return spec.options if spec else RunOptions()

    @property
    def moved_at(self) -> float:
        """When a run last saved it; 0 if none has."""
        return modified(self.run.own_state_file)

    def is_plan_node(self, id: str) -> bool:
        """In a plan without requirements, `plan` may be the id of a PR."""
        return id == PLAN_NODE and self.state.plan is not None

    def record(self, id: str) -> NodeState:
        if id == PLAN_NODE and (plan := self.state.plan):
            return plan.model_copy(update={"title": _PLAN_TITLE})
        return self.state.prs[id]

    @property
    def shown(self) -> dict[str, NodeState]:
        """Its PRs or tasks; and the plan's own node, once there is something to say of it."""
        plan = self.state.plan
        if plan and (
            plan.seq or plan.step or plan.stop or plan.error or self.cost_of(PLAN_NODE).figure
        ):
            return {**self.state.prs, PLAN_NODE: self.record(PLAN_NODE)}
        return self.state.prs

    @property
    def to_merge(self) -> dict[str, NodeState]:
        """What "3 of 4 merged" counts."""
        return {id: record for id, record in self.state.prs.items() if not _is_dropped(record)}

    def standing(self, id: str) -> str:
        """Its `status_word`. The plan's own node is `pending` whether it is at work or not."""
        record = self.record(id)
        word = status_word(record, self.live.get(id))
        if word == "pending" and self.is_plan_node(id):
            return "done" if self.state.status == "done" else record.step or "idle"
        return word

    def cost_of(self, id: str) -> Cost:
        """With what its running jobs have spent so far."""
        record, live = self.record(id), self.live.get(id)
        so_far = Cost(live.cost_usd if live else None)
        return total([Cost(record.cost_usd, record.unpriced_jobs, record.covered_usd), so_far])

    @property
    def cost(self) -> Cost:
        """The one total: of its PRs or tasks, of the plan's own node, and of its hooks."""
        return total([*map(self.cost_of, self.state.nodes), self.hook_cost])

    @property
    def headline(self) -> str:
        state, records = self.state, self.to_merge.values()
        if self.unreadable:
            return f"{state.name or self.run.path.name}: cannot be read"
        counts = Counter(
            "need you" if record.parked else "reverted" if record.reverted else record.status
            for record in records
        )
        counts["need you"] += bool(state.plan and state.plan.parked)
        counts["dropped"] = len(state.prs) - len(records)
        parts = [f"{counts.pop('merged', 0)} of {len(records)} {self.word('merged')}"]
        counts["ready"] = sum(record.left_open is not None for record in records)
        words = ("ready", "reverted", "blocked", "skipped", "dropped", "need you")
        parts += [f"{counts[word]} {word}" for word in words if counts[word]]
        if requirements := tally(state):
            parts.append(requirements)
        if cost := str(self.cost):
            parts.append(cost)
        stopped = "stopped" if state.status == "in_progress" else state.status
        status = "running" if self.running and state.status != "done" else stopped
        return f"{state.name or self.run.path.name}: {status}, {', '.join(parts)}"


def status_word(record: NodeState, live: LiveStatus | None = None) -> str:
    """One or two words."""
    if record.parked:
        return "needs you"
    if _is_dropped(record):
        return "dropped"
    if record.reverted:
        return "reverted"
    if record.left_open:
        return "ready"
    if (
        record.awaits_amendment
        or (live and live.waiting)
        or (record.stop and record.stop.kind == "wait")
    ):
        return "waiting"
    return (record.step or record.status) if record.active else record.status


def _is_dropped(record: NodeState) -> bool:
    return record.dropped and record.status != "merged"


def reason_of(record: NodeState) -> str | None:
    """Why it is not moving."""
    if record.awaits_amendment and not record.parked:
        return f"the planner is to revise it: {record.awaits_amendment}"
    return record.error or (record.stop.reason if record.stop else None)


def remarks(record: NodeState) -> list[str]:
    """What a person should know about it, even if it did not block the merge."""
    found = [f"flag: {flag}" for flag in record.flags]
    if undeclared := ", ".join(record.undeclared_edits):
        found.append(f"flag: edits outside its declared files: {undeclared}")
    if record.left_out:
        found.append(f"flag: written but not committed (see its log): {listed(record.left_out)}")
    found += [f"denied by the agent's CLI: {call}" for call in record.denied]
    if handoff := record.handoff:
        found += [f"left undone: {item}" for item in handoff.left_undone]
        found += [f"deviation: {item}" for item in handoff.deviations]
    for question in record.answered:
        answer = question.answer or "left to the agent"
        found.append(f"asked: {one_line(question.text)} Answer: {answer}")
    for finding in record.findings:
        if finding.status == "declined":
            weight = "flag: declined" if finding.severity == "blocker" else "declined"
            found.append(f"{weight} {finding} ({finding.reply})")
        elif finding.status == "refuted":
            found.append(f"refuted by the skeptic: {finding} ({finding.reply})")
        elif finding.status == "noted":
            found.append(f"{finding}{' (offered to a repair)' if finding.offered else ''}")
        elif finding.blocks_merge and record.status == "blocked":
            found.append(f"open {finding}")
    if handoff and handoff.summary and not record.output:  # a task's is its output
        found.append(f"changed: {handoff.summary}")
    return found + [f"repair: {revision}" for revision in record.revisions]


def next_command(overview: Overview, id: str) -> str | None:
    record = overview.record(id)
    if record.parked and record.stop and record.stop.item:
        return f"autopilot inbox {record.stop.item}"
    left_undone = record.status == "skipped" and not (record.skipped_for or record.excused)
    if (record.status == "blocked" or left_undone) and not record.dropped:
        return f"autopilot retry {overview.run.handle} {id} --run"
    return None


def report_lines(overview: Overview) -> list[str]:
    stopped = overview.state.status in ("pending", "in_progress") and not overview.running
    resume = [f"Resume with: {overview.run.resume_command}"] if stopped else []
    errors = [f"  {one_line(error, 800)}" for error in overview.errors]
    return summary_lines(overview) + errors + ([] if overview.unreadable else resume)


def notification_lines(overview: Overview) -> list[str]:
    """The requirements come before the PRs, since a service may cut a message short."""
    delivery = delivery_lines(overview.state, overview.run.handle)
    return [overview.headline, *delivery, *_node_lines(overview), *_closing_lines(overview)]


def summary_lines(overview: Overview) -> list[str]:
    delivery = delivery_lines(overview.state, overview.run.handle)
    return [overview.headline, *_node_lines(overview), *delivery, *_closing_lines(overview)]


def _node_lines(overview: Overview) -> list[str]:
    lines = []
    for id, record in overview.shown.items():
        live = overview.live.get(id)
        name = " ".join(
            filter(None, (id, f"#{record.number}" if record.number else "", record.title))
        )
        facts = [overview.word(overview.standing(id))]
        if summary := record.review_summary:
            rounds = counted(summary.rounds, "round")
            facts += [rounds, f"fixed {summary.fixed}", f"pushed back {summary.pushed_back}"]
        if record.repairs_total:
            facts.append(counted(record.repairs_total, "repair"))
        if (cost := overview.cost_of(id)).usd is not None:
            facts.append(str(cost))
        mark = "!" if record.parked else _MARKS.get(overview.standing(id), "·")
        lines.append(f"  {mark} {one_line(name)}: {', '.join(facts)}")
        details = [*_situation(overview, id, live), *(one_line(r, 400) for r in remarks(record))]
        lines += [f"      {detail}" for detail in details]
    return lines


def _closing_lines(overview: Overview) -> list[str]:
    lines = []
    if any(record.head for record in overview.state.prs.values()):
        outputs = overview.run.outputs().items()
        lines += [f"  {label.title()}: {where}" for label, where in outputs if where]
    if flags := overview.options.flags:
        lines.append(f"  Options: {' '.join(flags)}")
    return [*lines, *overview.hook_lines]


def _situation(overview: Overview, id: str, live: LiveStatus | None) -> list[str]:
    record = overview.record(id)
    reason = reason_of(record)
    has_choices = overview.is_plan_node(id) and ways_on(overview.state, overview.run.handle)
    now = live.activity + (f" (on {live.worker})" if live.worker else "") if live else None
    if record.stacked_on and record.active and not record.step and not reason:
        now = f"ready, once {record.stacked_on} has merged"
    logs = f"autopilot logs {overview.run.handle} {id}" if record.status == "blocked" else None
    work = record.draft.commit if record.draft else record.patch and record.head
    kept = work if _is_dropped(record) and not record.worktree else None
    labelled = {
        "reason": reason and one_line(reason, 800),
        "now": None if reason else now and one_line(now),
        "not merged": record.left_open and one_line(record.left_open, 800),
        "url": None if record.status == "merged" else record.url,
        "worktree": record.worktree,
        "its work": f"git diff {record.base[:12]} {kept[:12]}" if record.base and kept else None,
        "logs": logs,
        "next": None if has_choices else next_command(overview, id),  # those end the report
    }
    return [f"{label}: {text}" for label, text in labelled.items() if text]
