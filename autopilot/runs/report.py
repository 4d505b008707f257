"""The status of a run, in words. Reads saved files only: no lock, no network."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from autopilot.core.cost import Cost, total
from autopilot.core.plan import PLAN_NODE
from autopilot.core.state import NodeState, State
from autopilot.core.step_names import step_name
from autopilot.core.text import counted, listed, one_line
from autopilot.runs.charges import charges_of, costs_by_node
from autopilot.runs.delivery_report import (
    change_lines,
    invalid_edit_lines,
    requirement_lines,
    tally,
    ways_on,
)
from autopilot.runs.history import History
from autopilot.runs.identity import RunRef
from autopilot.runs.live_status import LiveStatus
from autopilot.runs.run_spec import RunOptions
from autopilot.runs.second_look import (
    Doubt,
    doubts_about,
    doubts_about_requirements,
    in_order,
    is_flaky,
)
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

    @property
    def resume_command(self) -> str | None:
        """If it has work left, and nothing is doing it."""
        stopped = self.state.status in ("pending", "in_progress") and not self.running
        return self.run.resume_command if stopped and not self.unreadable else None

    def history(self, id: str) -> History:
        return History.of(self.run, self.state, id)

    def doubts_about(self, id: str) -> list[Doubt]:
        record = self.record(id)
        return list(doubts_about(id, record, self.history(id).entries() if record.patch else ()))

    @property
    def doubts(self) -> list[Doubt]:
        """What deserves a second look."""
        of_nodes = [doubt for id in self.shown for doubt in self.doubts_about(id)]
        return in_order([*of_nodes, *doubts_about_requirements(self.state)])

    @property
    def left_undone(self) -> list[tuple[str, str]]:
        """What agents said that they had not done, each with its PR."""
        handoffs = ((id, record.handoff) for id, record in self.to_merge.items())
        return [(id, item) for id, handoff in handoffs if handoff for item in handoff.left_undone]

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
        live = self.live.get(id)
        so_far = Cost(live.cost_usd, estimated=live.estimated) if live else Cost()
        return total([self._spent.get(id, Cost()), so_far])

    @cached_property
    def _spent(self) -> dict[str, Cost]:
        return costs_by_node(charges_of(self.run, self.state, self.hook_cost, running=self.running))

    @property
    def cost(self) -> Cost:
        """The one total: of its PRs or tasks, of the plan's own node, planning and hooks."""
        return total(map(self.cost_of, {*self._spent, *self.live}))

    @property
    def headline(self) -> str:
        return f"{self.state.name or self.run.path.name}: {self.progress}"

    @property
    def progress(self) -> str:
        state, records = self.state, self.to_merge.values()
        if self.unreadable:
            return "cannot be read"
        counts = Counter(
            "need you" if record.parked else "reverted" if record.reverted else record.status
            for record in records
        )
        counts["need you"] += bool(state.plan and state.plan.parked)
        counts["dropped"] = len(state.prs) - len(records)
        parts = [f"{counts.pop('merged', 0)} of {len(records)} {self.word('merged')}"]
        counts["ready"] = sum(record.left_open is not None for record in records)
        words = ("ready", "reverted", "blocked", "skipped", "dropped")
        parts += [f"{counts[word]} {word}" for word in words if counts[word]]
        if waiting := counts["need you"]:
            parts.append(f"{waiting} {'needs' if waiting == 1 else 'need'} you")
        if requirements := tally(state):
            parts.append(requirements)
        if cost := str(self.cost):
            parts.append(cost)
        stopped: str = "stopped" if state.status == "in_progress" else state.status
        stopped += " while its agents work on" if self.live else ""
        status = "running" if self.running and state.status != "done" else stopped
        return f"{status}, {', '.join(parts)}"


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
    return record.error or (record.stop.reason if record.stop else "") or None


def remarks(record: NodeState) -> list[str]:
    """All that its record says a person should know, even if it did not block the merge."""
    undone = record.handoff.left_undone if record.handoff else []
    return [
        *(f"flag: {doubt.text}" for doubt in doubts_about("", record) if doubt.topic != "model"),
        *(f"left undone: {item}" for item in undone),
        *other_remarks(record),
    ]


def other_remarks(record: NodeState, *, summaries: bool = True) -> list[str]:
    """Less what the report has sections for. Its steps tell the `summaries` too."""
    found = [f"flag: {flag}" for flag in record.flags if not is_flaky(flag)]
    found += [str(each) for each in record.escalations if each.agent or record.active]
    if record.left_out:
        found.append(f"flag: written but not committed (see its log): {listed(record.left_out)}")
    found += [f"denied by the agent's CLI: {call}" for call in record.denied]
    if handoff := record.handoff:
        found += [f"deviation: {item}" for item in handoff.deviations]
    for finding in record.findings:
        if finding.status == "refuted":
            found.append(f"refuted by the skeptic: {finding} ({finding.reply})")
        elif finding.status == "noted":
            found.append(f"{finding}{' (offered to a repair)' if finding.offered else ''}")
        elif finding.blocks_merge and record.status == "blocked":
            found.append(f"open {finding}")
    return found + (_summaries(record) if summaries else [])


def worth_knowing(record: NodeState) -> list[str]:
    """Beside its steps, which have its findings and summaries."""
    return other_remarks(record.model_copy(update={"findings": []}), summaries=False)


def _summaries(record: NodeState) -> list[str]:
    found = [
        f"asked: {one_line(question.text)} Answer: {question.answer or 'left to the agent'}"
        for question in record.answered
    ]
    if record.handoff and record.handoff.summary and not record.output:  # a task's is its output
        found.append(
            f"{'changed' if record.patch or record.landed else 'said'}: {record.handoff.summary}"
        )
    return found + [f"repair: {revision}" for revision in record.revisions]


def needs_attention(overview: Overview, id: str) -> bool:
    return next_command(overview, id) is not None


def next_command(overview: Overview, id: str) -> str | None:
    record = overview.record(id)
    if record.parked and record.stop and record.stop.item:
        return f"autopilot inbox {record.stop.item}"
    left_undone = record.status == "skipped" and not (record.skipped_for or record.excused)
    if (record.status == "blocked" or left_undone) and not record.dropped:
        return f"autopilot retry {overview.run.handle} {id} --run"
    return None


def report_lines(overview: Overview, more: Sequence[str] = ()) -> list[str]:
    """`more` goes before the commands that carry on."""
    resume = [f"Resume with: {command}"] if (command := overview.resume_command) else []
    if resume and overview.live:
        resume.append(f"Or stop its agents with: autopilot cancel {overview.run.handle}")
    begun = any(record.patch or record.draft for record in overview.state.prs.values())
    steps = [f"  Step by step: autopilot report {overview.run.handle} ID"] if begun else []
    return [*summary_lines(overview), *more, *steps, *resume]


def notification_lines(overview: Overview) -> list[str]:
    """The requirements come before the PRs, since a service may cut a message short."""
    nodes, requirements = _node_lines(overview), requirement_lines(overview.state)
    return [*_opening_lines(overview), *requirements, *nodes, *_later_lines(overview)]


def summary_lines(overview: Overview) -> list[str]:
    nodes, requirements = _node_lines(overview), requirement_lines(overview.state)
    return [*_opening_lines(overview), *nodes, *requirements, *_later_lines(overview)]


def node_heading(overview: Overview, id: str) -> str:
    record, standing = overview.record(id), overview.standing(id)
    name = " ".join(filter(None, (id, f"#{record.number}" if record.number else "", record.title)))
    mark = "!" if record.parked else _MARKS.get(standing, "·")
    word = overview.word(step_name(standing))
    return f"{mark} {one_line(name)}: {', '.join([word, *facts(overview, id)])}"


def facts(overview: Overview, id: str) -> list[str]:
    record, found = overview.record(id), []
    if summary := record.review_summary:
        rounds = counted(summary.rounds, "round")
        found += [rounds, f"fixed {summary.fixed}", f"pushed back {summary.pushed_back}"]
    if record.repairs_total:
        found.append(counted(record.repairs_total, "repair"))
    if (cost := overview.cost_of(id)).usd is not None:
        found.append(str(cost))
    return found


def doubt_lines(doubts: Sequence[Doubt]) -> list[str]:
    lines = [f"    {one_line(f'{doubt.node} flag: {doubt.text}', 400)}" for doubt in doubts]
    return ["  Worth a second look:", *lines] if lines else []


def _opening_lines(overview: Overview) -> list[str]:
    errors = [f"  {one_line(error, 800)}" for error in overview.errors]
    return [overview.headline, *errors, *invalid_edit_lines(overview.state)]


def _node_lines(overview: Overview) -> list[str]:
    """Those that need a person come first."""
    lines = []
    for id in sorted(overview.shown, key=lambda id: not needs_attention(overview, id)):
        said = (one_line(remark, 400) for remark in other_remarks(overview.record(id)))
        lines.append(f"  {node_heading(overview, id)}")
        lines += [f"      {detail}" for detail in (*situation(overview, id), *said)]
    return lines


def _later_lines(overview: Overview) -> list[str]:
    undone = [f"    {id}: {one_line(item, 400)}" for id, item in overview.left_undone]
    return [
        *doubt_lines(overview.doubts),
        *(["  Left undone, as their agents said:", *undone] if undone else []),
        *change_lines(overview.state, overview.run.handle),
        *_closing_lines(overview),
    ]


def _closing_lines(overview: Overview) -> list[str]:
    lines = []
    if any(record.head for record in overview.state.prs.values()):
        outputs = overview.run.outputs().items()
        lines += [f"  {label.title()}: {where}" for label, where in outputs if where]
    if flags := overview.options.flags:
        lines.append(f"  Options: {' '.join(flags)}")
    return [*lines, *overview.hook_lines]


def situation(overview: Overview, id: str, *, next: bool = True) -> list[str]:
    """Why it is where it is, where its work is, and the `next` command."""
    record, live = overview.record(id), overview.live.get(id)
    reason = reason_of(record)
    has_choices = overview.is_plan_node(id) and ways_on(overview.state, overview.run.handle)
    now = live.activity + (f" (on {live.worker})" if live.worker else "") if live else None
    if record.stacked_on and record.active and not record.step and not reason:
        now = f"ready, once {record.stacked_on} has merged"
    if record.active and not (record.published or record.step or reason) and record.parents:
        awaited = [each for each in record.parents if not overview.record(each).settled]
        now = f"implemented early; it waits for {listed(awaited)}" if awaited else None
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
        "next": None
        if has_choices or not next
        else next_command(overview, id),  # those end the report
    }
    return [f"{label}: {text}" for label, text in labelled.items() if text]
