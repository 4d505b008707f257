"""How a plan stands, in words. Reads saved files only: no lock, no network."""

import shlex
from collections import Counter
from dataclasses import dataclass, field

from autopilot.core.cost import Cost, total
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.core.text import counted, one_line
from autopilot.hooks.model import HookRun
from autopilot.hooks.store import current_hook_runs, read_hook_runs
from autopilot.playbooks.run_config import TASK_WORDS
from autopilot.runs.identity import Target
from autopilot.runs.live_status import LiveFile, LiveStatus

_MARKS = {"merged": "✓", "blocked": "✗", "skipped": "-"}
_HOOK_STANDINGS = {
    "ran": ("✓", "ran"),
    "failed": ("✗", "failed"),
    "skipped": ("-", "skipped"),
    "running": ("·", "running"),
    "left": ("·", "running in the background"),
    "asked": ("!", "pending, it asks first"),
    "waiting": ("!", "pending"),
    "pending": ("!", "pending"),
}


@dataclass(frozen=True)
class Overview:
    target: Target
    state: State
    running: bool = False
    live: dict[str, LiveStatus] = field(default_factory=dict)

    @classmethod
    def of(cls, target: Target) -> "Overview":
        running = target.run.running
        live = LiveFile(target.run.folder).read() if running else {}
        return cls(target, target.latest_state(), running, live)

    @property
    def handle(self) -> str:
        """What to type for it as PLAN."""
        inside = self.target.name.startswith("docs/loops/") and not self.target.lone_spec
        return shlex.quote(self.target.path.name if inside else self.target.name)

    @property
    def carry_on(self) -> str:
        """The command for that. Whoever copies it must not lift a `--no-merge`."""
        return " ".join(["autopilot run", self.handle, *self.target.run.flags])

    def word(self, status: str) -> str:
        """A task is never said to have merged."""
        return TASK_WORDS.get(status, status) if self.target.playbook else status

    @property
    def moved_at(self) -> float:
        """When a run last saved it; 0 if none has."""
        file = self.target.own_state_file
        return file.stat().st_mtime if file.exists() else 0

    def cost_of(self, id: str) -> Cost:
        """With what its running jobs have spent so far."""
        record, doing = self.state.prs[id], self.live.get(id)
        so_far = Cost(doing.cost_usd if doing else None)
        return total([Cost(record.cost_usd, record.unpriced_jobs), so_far])

    @property
    def cost(self) -> Cost:
        """The one total: of its PRs or tasks, and of its hooks."""
        try:
            hooks = [hook_run.cost for hook_run in read_hook_runs(self.target.run)]
        except BadInput:  # its report names the damage, which must not hide the other plans
            hooks = [Cost(unpriced_jobs=1)]
        return total([*map(self.cost_of, self.state.prs), *hooks])

    @property
    def headline(self) -> str:
        state = self.state
        counts = Counter(
            "need you" if record.parked else record.status for record in state.prs.values()
        )
        parts = [f"{counts.pop('merged', 0)} of {len(state.prs)} {self.word('merged')}"]
        parts += [
            f"{counts[word]} {word}" for word in ("blocked", "skipped", "need you") if counts[word]
        ]
        if cost := str(self.cost):
            parts.append(cost)
        stopped = "stopped" if state.status == "in_progress" else state.status
        standing = "running" if self.running and state.status != "done" else stopped
        return f"{state.name or self.target.path.name}: {standing}, {', '.join(parts)}"


def standing(record: NodeState, doing: LiveStatus | None = None) -> str:
    """One or two words."""
    if record.parked:
        return "needs you"
    if (doing and doing.waiting) or (record.stop and record.stop.kind == "wait"):
        return "waiting"
    return (record.step or record.status) if record.active else record.status


def remarks(record: NodeState) -> list[str]:
    """What somebody who slept through it should know, though it held nothing back."""
    found = [f"flag: {flag}" for flag in record.flags]
    if record.strays:
        found.append(f"flag: edits outside its declared files: {', '.join(record.strays)}")
    for finding in record.findings:
        if finding.status == "declined":
            weight = "flag: declined" if finding.severity == "blocker" else "declined"
            found.append(f"{weight} {finding} ({finding.reply})")
        elif finding.status == "refuted":
            found.append(f"refuted by the skeptic: {finding} ({finding.reply})")
        elif finding.status == "noted":
            found.append(str(finding))
        elif finding.holds_back and record.status == "blocked":
            found.append(f"open {finding}")
    return found


def next_command(overview: Overview, id: str) -> str | None:
    record = overview.state.prs[id]
    if record.parked and record.stop and record.stop.item:
        return f"autopilot inbox {record.stop.item}"
    left_undone = record.status == "skipped" and not (record.skipped_for or record.excused)
    if record.status == "blocked" or left_undone:
        return f"autopilot retry {overview.handle} {id} --run"
    return None


def report_lines(overview: Overview) -> list[str]:
    lines = [overview.headline]
    for id, record in overview.state.prs.items():
        doing = overview.live.get(id)
        name = " ".join(
            filter(None, (id, f"#{record.number}" if record.number else "", record.title))
        )
        facts = [overview.word(standing(record, doing))]
        if summary := record.review_summary:
            rounds = counted(summary.rounds, "round")
            facts += [rounds, f"fixed {summary.fixed}", f"pushed back {summary.pushed_back}"]
        if record.repairs_total:
            facts.append(counted(record.repairs_total, "repair"))
        if (cost := overview.cost_of(id)).usd is not None:
            facts.append(str(cost))
        mark = "!" if record.parked else _MARKS.get(record.status, "·")
        lines.append(f"  {mark} {one_line(name)}: {', '.join(facts)}")
        details = [*_situation(overview, id, doing), *(one_line(r, 400) for r in remarks(record))]
        lines += [f"      {detail}" for detail in details]
    lines += _outputs(overview) + hook_lines(overview)
    if overview.state.status in ("pending", "in_progress") and not overview.running:
        lines.append(f"Carry on with: {overview.carry_on}")
    return lines


def _outputs(overview: Overview) -> list[str]:
    target = overview.target
    if not (target.playbook and any(record.head for record in overview.state.prs.values())):
        return []
    worktree = [f"  Worktree: {target.outputs}"] if target.outputs.exists() else []
    return [f"  Branch: {target.branch}", *worktree]


def hook_lines(overview: Overview) -> list[str]:
    """What ran, failed and is pending."""
    hook_runs = current_hook_runs(overview.target.run)
    lines = ["  Hooks:"] if hook_runs else []
    for hook_run in hook_runs:
        mark, word = _HOOK_STANDINGS[hook_run.status]
        name = " ".join(filter(None, (hook_run.occasion.event, hook_run.occasion.node)))
        summary, *more = hook_run.detail.splitlines() or [""]
        facts = filter(None, (word, one_line(summary, 400), str(hook_run.cost)))
        lines.append(f"    {mark} {name} {one_line(hook_run.hook.label, 80)}: {', '.join(facts)}")
        more += filter(None, [_next_for_hook(overview, hook_run)])
        lines += [f"        {one_line(line, 400)}" for line in more]
    return lines


def _next_for_hook(overview: Overview, hook_run: HookRun) -> str | None:
    if hook_run.status == "asked":
        return f"next: autopilot approve {hook_run.id}"
    if hook_run.status == "waiting" and not overview.running:
        return f"next: {overview.carry_on}"
    return None


def _situation(overview: Overview, id: str, doing: LiveStatus | None) -> list[str]:
    record = overview.state.prs[id]
    reason = record.error or (record.stop.reason if record.stop else None)
    now = doing.activity + (f" (on {doing.worker})" if doing.worker else "") if doing else None
    if record.stacked_on and record.active and not record.step and not reason:
        now = f"ready, once {record.stacked_on} has merged"
    logs = f"autopilot logs {overview.handle} {id}" if record.status == "blocked" else None
    labelled = {
        "reason": reason and one_line(reason, 800),
        "now": None if reason else now and one_line(now),
        "url": None if record.status == "merged" else record.url,
        "worktree": record.worktree,
        "logs": logs,
        "next": next_command(overview, id),
    }
    return [f"{label}: {text}" for label, text in labelled.items() if text]
