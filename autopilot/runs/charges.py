"""All that one run has spent: the spending log, and whatever only its records know."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from autopilot.core.cost import Cost, total
from autopilot.core.state import NodeState, State
from autopilot.jobs.spending import HOOKS, Charge, SpendingLog
from autopilot.runs.identity import RunRef

# In place of a role.
COMMANDS = "commands"
UNRECORDED = "unrecorded"  # spent under an earlier release, or on another machine


def charges_of(
    run: RunRef, state: State, hook_cost: Cost | None = None, *, running: bool = False
) -> list[Charge]:
    """While it is `running`, its unfinished jobs are left to its live status."""
    log, account, records = SpendingLog(run.home), run.folder.name, state.nodes
    by_node: dict[str, list[Charge]] = defaultdict(list)
    for charge in log.closed(account) if running else log.of(account):
        by_node[charge.payer].append(charge)
    charges = [charge for logged in by_node.values() for charge in logged]
    for id, record in records.items():
        charges += _missing(account, id, by_node[id], _cost(record), record)
    if hook_cost:
        charges += _missing(account, HOOKS, by_node[HOOKS], hook_cost)
    return charges


def charges_so_far(run: RunRef) -> list[Charge]:
    """Of the jobs that a run has under way, whose cost is not unknown but still to come."""
    still_open = SpendingLog(run.home).open_charges()
    return [replace(c, unpriced_jobs=0) for c in still_open if c.account == run.folder.name]


def costs_by_node(charges: Sequence[Charge]) -> dict[str, Cost]:
    costs = defaultdict(list)
    for charge in charges:
        costs[charge.payer].append(charge.cost)
    return {node: total(parts) for node, parts in costs.items()}


def _cost(record: NodeState) -> Cost:
    return Cost(record.cost_usd, record.unpriced_jobs, record.covered_usd, record.estimated)


def _missing(
    account: str, node: str, logged: Sequence[Charge], saved: Cost, record: NodeState | None = None
) -> list[Charge]:
    """What was saved beyond the log. That is the time of commands, and as a rule nothing else."""
    known = total(each.cost for each in logged)
    usd = _excess(saved.usd or 0, known.usd or 0)
    unpriced = max(0, saved.unpriced_jobs - known.unpriced_jobs)
    covered = _excess(saved.covered_usd, known.covered_usd)
    seconds = _excess(record.active_seconds, sum(c.seconds for c in logged)) if record else 0
    tokens = max(0, record.tokens - sum(each.tokens for each in logged)) if record else 0
    has_cost = bool(usd) or (saved.usd is not None and all(c.cost_usd is None for c in logged))
    rest = Charge("", account, node, COMMANDS, seconds=seconds)
    if not (has_cost or unpriced or covered or tokens):
        return [rest] if seconds > 0.01 else []
    return [
        replace(
            rest,
            role=UNRECORDED,
            tokens=tokens,
            cost_usd=usd if has_cost else None,
            unpriced_jobs=unpriced,
            covered_usd=covered,
            estimated=saved.estimated,
        )
    ]


def _excess(saved: float, logged: float) -> float:
    return round(saved - logged, 6) if saved - logged > 1e-4 else 0  # each was rounded as it grew
