"""The order of work: what depends on what, and what may run side by side.

A dependency on something outside `nodes` is ignored, except by `ready`. `waves` and `by_urgency`
need a graph with no cycle.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Protocol, TypeVar

from autopilot.core.claims import ClaimIndex, Claims


class GraphNode(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def depends_on(self) -> Sequence[str]: ...
    @property
    def files(self) -> Claims: ...


N = TypeVar("N", bound=GraphNode)


def find_cycle(nodes: Collection[GraphNode]) -> list[str] | None:
    """Like [a, b, a]: each depends on the next, and the first is repeated at the end."""
    try:
        TopologicalSorter({node.id: node.depends_on for node in nodes}).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None


def waves(nodes: Sequence[GraphNode]) -> list[list[str]]:
    """Each node in the first wave after its dependencies where nothing claims its files."""
    claimed = ClaimIndex()
    wave_of: dict[str, int] = {}
    for node in _in_order(nodes):
        earliest = max((wave_of[id] + 1 for id in node.depends_on if id in wave_of), default=0)
        free = ~claimed.overlapping_owners(node.files) >> earliest << earliest
        wave_of[node.id] = _lowest(free)
        claimed.add(node.files, wave_of[node.id])
    found: list[list[str]] = [[] for _ in set(wave_of.values())]
    for node in nodes:
        found[wave_of[node.id]].append(node.id)
    return found


def by_urgency(nodes: Collection[N]) -> list[N]:
    """Those that the longest chain waits for come first; equals keep their order."""
    chain: dict[str, int] = defaultdict(int)
    for node in reversed(_in_order(list(nodes))):
        for id in node.depends_on:
            chain[id] = max(chain[id], chain[node.id] + 1)
    return sorted(nodes, key=lambda node: -chain[node.id])


def ready(
    nodes: Sequence[N], done: Collection[str], active: Sequence[GraphNode], limit: int | None = None
) -> list[N]:
    """Which of the waiting `nodes` may start now, together."""
    finished = set(done)
    claimed = ClaimIndex()
    for running in active:
        claimed.add(running.files)
    picked: list[N] = []
    for node in nodes:
        if limit is not None and len(picked) >= limit:
            break
        if finished.issuperset(node.depends_on) and not any(claimed.clashes(node.files)):
            picked.append(node)
            claimed.add(node.files)
    return picked


def dependants(nodes: Collection[GraphNode], *ids: str) -> set[str]:
    """All others that wait for any of `ids`, directly or not."""
    waiting: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        for dependency in node.depends_on:
            waiting[dependency].append(node.id)
    return _reachable(waiting, *ids)


def ancestors(nodes: Collection[GraphNode], id: str) -> set[str]:
    """All that `id` waits for, directly or not."""
    edges = {node.id: node.depends_on for node in nodes}
    return _reachable(edges, id) & edges.keys()


def lineages(nodes: Sequence[GraphNode]) -> dict[str, int]:
    """Every node with its ancestors, in one pass. Bit n of a value stands for `nodes[n]`."""
    found = {node.id: 1 << position for position, node in enumerate(nodes)}
    for node in _in_order(nodes):
        for id in node.depends_on:
            found[node.id] |= found.get(id, 0)
    return found


def unordered_overlaps(nodes: Sequence[GraphNode]) -> list[tuple[str, str, str]]:
    """(earlier, later, what they share), for each node that meets an unrelated earlier one."""
    ordered = _in_order(nodes)
    lineage = lineages(ordered)
    claimed = ClaimIndex()
    found = []
    for position, node in enumerate(ordered):
        for shared, owners in claimed.clashes(node.files):
            if unrelated := owners & ~lineage[node.id]:
                found.append((ordered[unrelated.bit_length() - 1].id, node.id, shared))
                break
        claimed.add(node.files, position)
    return found


def _in_order(nodes: Sequence[N]) -> list[N]:
    """Dependencies first; otherwise as given."""
    position = {node.id: n for n, node in enumerate(nodes)}
    sorter = TopologicalSorter(
        {
            n: [position[id] for id in node.depends_on if id in position]
            for n, node in enumerate(nodes)
        }
    )
    sorter.prepare()
    free: list[int] = []
    ordered = []
    while sorter.is_active():
        for n in sorter.get_ready():
            heapq.heappush(free, n)
        first = heapq.heappop(free)
        ordered.append(nodes[first])
        sorter.done(first)
    return ordered


def _reachable(edges: Mapping[str, Sequence[str]], *starts: str) -> set[str]:
    seen = set(starts)
    stack = list(starts)
    while stack:
        new = set(edges.get(stack.pop(), ())) - seen
        seen |= new
        stack += new
    return seen - set(starts)


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1
