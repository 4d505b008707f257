"""Lays a plan's graph out from left to right, for drawing as SVG. Pure."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import ceil
from statistics import fmean

Needs = Mapping[str, Sequence[str]]
Point = tuple[float, float]

_MOST_DETAILED = 24  # nodes; beyond that, only ids are shown
_MARGIN = 8
_LABEL_LETTERS = 16
_LETTER = 7.25  # pixels, in the monospace font of a label


@dataclass(frozen=True)
class Grid:
    width: float  # of a box
    height: int
    across: int  # the gap between columns
    down: int  # and between rows
    rows: int  # a taller layer goes on in the next column
    detailed: bool = False  # a box has room for its title


def _grid(labels: Collection[str]) -> Grid:
    label = _LETTER * max(map(len, labels), default=0)
    if len(labels) <= _MOST_DETAILED:
        return Grid(max(216, 140 + label), height=72, across=40, down=14, rows=6, detailed=True)
    return Grid(27 + label, height=22, across=20, down=7, rows=20)


def short_labels(ids: Collection[str]) -> dict[str, str]:
    """Long ids lose their middle, but never so much that two look alike."""
    letters = _LABEL_LETTERS
    while True:
        head, tail = letters // 2 - 1, letters - letters // 2
        labels = {id: id if len(id) <= letters else f"{id[:head]}…{id[-tail:]}" for id in ids}
        if len(set(labels.values())) == len(ids):
            return labels
        letters += 2


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    label: str
    edges: list[str]  # an SVG path from each of its dependencies
    fallback_edges: list[str]  # and from each task that falls back on it


@dataclass(frozen=True)
class Graph:
    grid: Grid
    boxes: dict[str, Box]
    width: float
    height: float

    @property
    def detailed(self) -> bool:
        return self.grid.detailed


def lay_out(dependencies: Needs, fallbacks: Needs) -> Graph:
    needs = _with_fallbacks(dependencies, fallbacks)
    labels = short_labels(needs)
    grid = _grid(labels.values())
    columns = _columns(needs, grid.rows)
    column_of = {id: n for n, column in enumerate(columns) for id in column}
    tallest = max(map(len, columns), default=0)
    # An edge that passes a column runs between its rows, so then all rows must line up.
    passing = any(column_of[id] - column_of[d] > 1 for id in needs for d in needs[id])
    corners: dict[str, Point] = {}
    for n, column in enumerate(columns):
        spare = tallest - len(column)
        top = spare // 2 if passing else spare / 2
        for row, id in enumerate(column):
            x, y = n * (grid.width + grid.across), (top + row) * (grid.height + grid.down)
            corners[id] = x + _MARGIN, y + _MARGIN
    boxes = {}
    for id in needs:
        edges = {d: _edge(corners[d], corners[id], grid) for d in needs[id]}
        fallback_edges = [edges.pop(d) for d in fallbacks.get(id, ()) if d in edges]
        boxes[id] = Box(*corners[id], labels[id], list(edges.values()), fallback_edges)
    width = max((x for x, _ in corners.values()), default=0) + grid.width + _MARGIN
    height = max((y for _, y in corners.values()), default=0) + grid.height + _MARGIN
    return Graph(grid, boxes, width, height)


def _with_fallbacks(dependencies: Needs, fallbacks: Needs) -> Needs:
    """A fallback stands right of the tasks that it is for, unless that makes a cycle."""
    needs = {id: [*each, *fallbacks.get(id, ())] for id, each in dependencies.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError:
        return dependencies
    return needs


def _columns(needs: Needs, most_rows: int) -> list[list[str]]:
    depth: dict[str, int] = {}
    for id in TopologicalSorter(needs).static_order():
        depth[id] = max((depth[d] + 1 for d in needs[id]), default=0)
    layers = defaultdict(list)
    for id in needs:
        layers[depth[id]].append(id)
    columns: list[list[str]] = []
    row: dict[str, int] = {}
    for _, layer in sorted(layers.items()):
        # Level with their dependencies, edges cross less.
        layer.sort(key=lambda id: fmean([row[d] for d in needs[id]] or [0]))
        rows = ceil(len(layer) / ceil(len(layer) / most_rows))
        columns += [layer[first : first + rows] for first in range(0, len(layer), rows)]
        row |= {id: n % rows for n, id in enumerate(layer)}
    return columns


def _edge(source: Point, target: Point, grid: Grid) -> str:
    start = source[0] + grid.width, source[1] + grid.height / 2
    end = target[0], target[1] + grid.height / 2
    path = f"M{start[0]:g} {start[1]:g}"
    if end[0] - start[0] > grid.across:
        side = -1 if start[1] < end[1] else 1
        gutter = end[1] + side * (grid.height + grid.down) / 2
        path += f"{_curve(start, (start[0] + grid.across, gutter))}H{end[0] - grid.across:g}"
        start = end[0] - grid.across, gutter
    return path + _curve(start, end)


def _curve(start: Point, end: Point) -> str:
    middle = (start[0] + end[0]) / 2
    return f"C{middle:g} {start[1]:g} {middle:g} {end[1]:g} {end[0]:g} {end[1]:g}"
