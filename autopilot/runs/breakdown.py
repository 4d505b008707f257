"""Where a run's time and money went: a plain value, its lines for a terminal, and its JSON."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autopilot.core.base import show_duration
from autopilot.core.cost import Cost, total
from autopilot.core.plan import PLAN_NODE
from autopilot.core.state import State
from autopilot.core.text import one_line
from autopilot.jobs.journal import read_journal
from autopilot.jobs.spending import HOOKS, PLANNING, Charge
from autopilot.runs.charges import charges_of, charges_so_far
from autopilot.runs.identity import RunRef
from autopilot.runs.waits import CAUSES, Cause, waits

_LABELS = {PLANNING: "planning", HOOKS: "hooks"}
_LEAST_SHARE = 0.01  # of the time, for a wait to be named


@dataclass(frozen=True)
class Share:
    """What some jobs used. Jobs run side by side, so `seconds` may exceed the time that passed."""

    label: str
    seconds: float = 0
    tokens: int = 0
    cost: Cost = field(default_factory=Cost)

    @classmethod
    def of(cls, label: str, charges: Sequence[Charge]) -> "Share":
        return cls(
            label,
            round(sum(each.seconds for each in charges), 3),
            sum(each.tokens for each in charges),
            total(each.cost for each in charges),
        )

    @property
    def cells(self) -> tuple[str, str, str, str]:
        """Its label, time, tokens and cost, as a table shows them."""
        tokens = f"{self.tokens:,}" if self.tokens else ""
        return one_line(self.label, 40), show_duration(self.seconds), tokens, self.cost.figure

    @property
    def document(self) -> dict[str, Any]:
        return {
            "cost_usd": self.cost.usd,
            "estimated": self.cost.estimated,
            "unpriced_jobs": self.cost.unpriced_jobs,
            "covered_usd": self.cost.covered_usd,
            "tokens": self.tokens,
            "seconds": self.seconds,
        }


@dataclass(frozen=True)
class Wait:
    cause: Cause
    seconds: float
    share: float  # of the time that the run took, from 0 to 1

    @property
    def label(self) -> str:
        return CAUSES[self.cause]

    def __str__(self) -> str:
        return f"{self.label} ({show_duration(self.seconds)}, {self.share:.0%})"


@dataclass(frozen=True)
class Breakdown:
    charges: Sequence[Charge]
    by_role: dict[str, Share]  # the dearest first
    by_node: dict[str, Share]  # by id, in the plan's order; planning is first and hooks are last
    waits: tuple[Wait, ...] = ()  # the longest first. Empty once `clean` has removed the journal
    node_word: str = "PR"

    @property
    def elapsed(self) -> float:
        return round(sum(wait.seconds for wait in self.waits), 3)

    @property
    def mostly_waited(self) -> str:
        """A sentence, or nothing."""
        if not self.waits:
            return ""
        first, *others = [wait for wait in self.waits if wait.share >= _LEAST_SHARE]
        then = f"; then {', '.join(map(str, others))}" if others else ""
        return f"In {show_duration(self.elapsed)} it mostly waited for {first}{then}."


def breakdown_of(
    run: RunRef,
    state: State,
    needs: Mapping[str, Sequence[str]],
    *,
    hook_cost: Cost | None = None,
    running: bool = False,
) -> Breakdown:
    """`needs` is what each node depends on. It reads the journal, so `status` does without it."""
    charges = charges_of(run, state, hook_cost, running=running)
    if running:
        ended = {each.job for each in charges}
        charges += [each for each in charges_so_far(run) if each.job not in ended]
    lasted = {each.job: each.seconds for each in charges}
    known = {"", *state.nodes}  # and not the nodes of hooks
    events = [event for event in read_journal(run.folder) if event.node in known]
    seconds = waits(events, needs, lasted, time.time() if running else None)
    elapsed = sum(seconds.values())
    nodes = _grouped(charges, lambda each: each.payer)
    order = dict.fromkeys([PLANNING, *state.nodes, *(id for id in nodes if id != HOOKS), HOOKS])
    labels = _LABELS | ({PLAN_NODE: "acceptance and amendments"} if state.plan else {})
    return Breakdown(
        charges,
        by_role(charges),
        {id: Share.of(labels.get(id, id), nodes[id]) for id in order if id in nodes},
        tuple(Wait(cause, amount, amount / elapsed) for cause, amount in seconds.items()),
        run.words.node,
    )


def by_role(charges: Iterable[Charge]) -> dict[str, Share]:
    shares = [Share.of(*group) for group in _grouped(charges, lambda each: each.role).items()]
    shares.sort(key=lambda share: (-(share.cost.usd or 0), -share.seconds))
    return {share.label: share for share in shares}


def breakdown_lines(breakdown: Breakdown) -> list[str]:
    """Indented, to follow a run's report. Empty if it has done nothing."""
    rows = [
        row
        for title, shares in (("role", breakdown.by_role), (breakdown.node_word, breakdown.by_node))
        if shares
        for row in (
            (f"By {title}", "time", "tokens", "cost"),
            *((f"  {label}", *rest) for label, *rest in (each.cells for each in shares.values())),
        )
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        f"{label:{widths[0]}}  {lasted:>{widths[1]}}  {tokens:>{widths[2]}}  {cost}".rstrip()
        for label, lasted, tokens, cost in rows
    ]
    return [f"  {line}" for line in (breakdown.mostly_waited, *table) if line]


def breakdown_document(breakdown: Breakdown) -> dict[str, Any]:
    return Share.of("", breakdown.charges).document | {
        "by_role": {role: share.document for role, share in breakdown.by_role.items()},
        "by_pr": {id: share.document for id, share in breakdown.by_node.items()},
        "waited_seconds": {wait.cause: wait.seconds for wait in breakdown.waits},
        "mostly_waited_for": breakdown.waits[0].cause if breakdown.waits else None,
    }


def _grouped(charges: Iterable[Charge], key: Callable[[Charge], str]) -> dict[str, list[Charge]]:
    groups = defaultdict(list)
    for charge in charges:
        groups[key(charge)].append(charge)
    return dict(groups)
