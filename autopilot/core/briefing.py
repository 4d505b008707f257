"""What an agent is told about the rest of the plan. Nothing is worked out until a prompt asks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from autopilot.core.findings import Finding
from autopilot.core.handoff import Handoff, withdrawn_items
from autopilot.core.plan import Plan, Requirement, WorkGraph
from autopilot.core.state import NodeState, State
from autopilot.core.text import counted, one_line, start_of

MAX_LISTED = 100  # PRs
MAX_INHERITED = 24_000  # characters
_MAX_ENTRY = 2500
_MAX_FINDINGS = 12_000
_MAX_NAMED = 20

# What is kept first when space is short, by kind of entry: (from a direct dependency, from others).
_RANKS = {"deviation": (0, 2), "decision": (1, 4), "background": (3, 5)}


@dataclass(frozen=True)
class Briefing:
    graph: WorkGraph
    state: State
    id: str

    @property
    def requirements(self) -> list[Requirement]:
        plan = self._plan
        return [r for r in plan.requirements if r.id in plan.prs[self.id].covers] if plan else []

    @property
    def notes(self) -> Sequence[str]:
        """The owner's words on the plan, and on the PRs whose work an amendment gave this one."""
        if not (plan := self._plan):
            return ()
        replaced = dict.fromkeys(
            id
            for amendment in self.state.amendments
            if self.id in (*amendment.added, *amendment.changed)
            for id in (*amendment.changed, *amendment.dropped)
            if id != self.id and id in self.state.prs
        )
        inherited = [
            f"On {id}: {said}" for id in replaced for said in decisions(self.state.prs[id])
        ]
        since = self.state.plan.note if self.state.plan else ""
        return [*plan.notes, *filter(None, [since, start_of("\n".join(inherited), MAX_INHERITED)])]

    @cached_property
    def findings(self) -> str:
        """Those that name this PR or a requirement of it, and those that name none."""
        if not (self.state.plan_findings and (plan := self._plan)):
            return ""
        owners: dict[str, set[str]] = {}
        for pr in plan.prs.values():
            for name in filter(None, (pr.id, pr.spec_file, *pr.covers)):
                owners.setdefault(name.casefold(), set()).add(pr.id)
        longest_first = "|".join(map(re.escape, sorted(owners, key=len, reverse=True)))
        names = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")

        def concerns_it(finding: Finding) -> bool:
            named = names.findall(f"{finding.file or ''} {finding.text}".casefold())
            return not named or any(self.id in owners[name] for name in named)

        return start_of(
            "\n".join(map(str, filter(concerns_it, self.state.plan_findings))), _MAX_FINDINGS
        )

    @cached_property
    def prs(self) -> str:
        """A line for each. Of a long plan, those nearest to this one."""
        if not self._plan:
            return ""
        nodes = self.graph.nodes
        relation = {self.id: "this PR"}
        relation |= dict.fromkeys(nodes[self.id].depends_on, "this PR depends on it")
        relation |= {id: "depends on this PR" for id, n in nodes.items() if self.id in n.depends_on}
        shown = set(list(dict.fromkeys([*relation, *self._ancestors, *nodes]))[:MAX_LISTED])
        lines = [
            f"{id} ({'; '.join(filter(None, (self.state.prs[id].status, relation.get(id))))}): "
            + one_line(node.title, 120)
            for id, node in nodes.items()
            if id in shown
        ]
        if cut := len(nodes) - len(lines):
            lines.append(f"[cut at {MAX_LISTED} PRs: {cut:,} more are not listed]")
        return "\n".join(lines)

    @cached_property
    def inherited(self) -> str:
        """What was said about the work that this builds on, the nearest first."""
        direct = set(self.graph.nodes[self.id].depends_on)
        # Within a rank the PRs take turns, so that a wordy one cannot crowd out the others.
        entries = sorted(
            (_RANKS[kind][id not in direct], turn, distance, id, one_line(text, _MAX_ENTRY))
            for distance, id in enumerate(self._ancestors)
            for kind, texts in said_about(self.state.prs[id])
            for turn, text in enumerate(texts)
        )
        kept: dict[str, list[str]] = {}
        cut: list[str] = []
        room = MAX_INHERITED
        for *_, id, text in entries:
            lines = [f"- {text}"] if id in kept else [self._heading(id, id in direct), f"- {text}"]
            if (size := sum(len(line) + 2 for line in lines)) > room:
                cut.append(id)
            else:
                room -= size
                kept.setdefault(id, []).extend(lines)
        parts = ["\n".join(kept[id]) for id in self._ancestors if id in kept]
        return "\n\n".join([*parts, _what_was_cut(cut)] if cut else parts)

    @property
    def _plan(self) -> Plan | None:
        return self.graph if isinstance(self.graph, Plan) else None

    @cached_property
    def _ancestors(self) -> list[str]:
        """The nearest first."""
        nodes, found, seen = self.graph.nodes, [self.id], {self.id}
        for id in found:  # which grows meanwhile
            new = [d for d in dict.fromkeys(nodes[id].depends_on) if d in nodes and d not in seen]
            seen.update(new)
            found += new
        return found[1:]

    def _heading(self, id: str, direct: bool) -> str:
        title = one_line(self.graph.nodes[id].title, 120)
        return f"{id}, {'a direct' if direct else 'an indirect'} dependency: {title}"


def decisions(record: NodeState) -> list[str]:
    """What the owner has said about it."""
    notes = [f"Owner's note: {note}" for note in record.note.split("\n\n") if note]
    return notes + [f"Question to the owner: {question}" for question in record.answered]


def said_about(record: NodeState) -> Iterator[tuple[str, list[str]]]:
    handoff = record.handoff or Handoff()
    yield "deviation", [f"Deviation: {item}" for item in handoff.deviations]
    settled = decisions(record) + [f"Left undone: {item}" for item in handoff.left_undone]
    settled += [
        f"Declined finding: {finding} Reason: {finding.reply}"
        for finding in record.findings
        if finding.status == "declined"
    ]
    yield "decision", settled
    # A task's summary is its output, which later tasks are given whole.
    background = [f"Summary: {handoff.summary}"] if handoff.summary and not record.output else []
    background += [
        f"Said at first, then withdrawn by a repair: {item}"
        for item in withdrawn_items(handoff, record.revisions)
    ]
    yield "background", background + [f"Repair: {revision}" for revision in record.revisions]


def _what_was_cut(cut: list[str]) -> str:
    ids = list(dict.fromkeys(cut))
    more = f" and {len(ids) - _MAX_NAMED:,} more" if len(ids) > _MAX_NAMED else ""
    return (
        f"[cut at {MAX_INHERITED:,} characters: {counted(len(cut), 'line')} left out, about "
        f"{', '.join(ids[:_MAX_NAMED])}{more}. `git log` has the hand-offs of merged PRs]"
    )
