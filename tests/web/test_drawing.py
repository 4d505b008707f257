"""The pure parts: timelines, their axis, the graph's layout and diffs."""

from itertools import combinations

import pytest

from autopilot.jobs.journal import Event
from autopilot.web.graph import lay_out
from autopilot.web.patch import MOST_FILES, MOST_LINES, split_patch
from autopilot.web.timeline import Axis, Span, spans_of

STORIES = {
    "a repair says why": (
        [(0, "step", "check"), (4, "note", "c1 failed"), (5, "step", "repair"), (9, "rest", "")],
        [("checks", 0, 5, ""), ("repair", 5, 9, "c1 failed")],
    ),
    "so does one after review": (
        [(0, "step", "review"), (5, "step", "repair"), (9, "rest", "")],
        [("review", 0, 5, ""), ("repair", 5, 9, "to answer findings")],
    ),
    "CI names what it waits for": (
        [(0, "step", "ci"), (1, "waiting", "lint"), (50, "step", "merge"), (51, "done", "")],
        [("ci", 0, 50, "lint"), ("merge", 50, 51, "")],
    ),
    "a wait for a slot is not work": (
        [(0, "step", "implement"), (30, "job", "j"), (40, "rest", "")],
        [("waiting", 0, 30, "for a free slot"), ("agent", 30, 40, "")],
    ),
    "nor are the hours after a kill": (
        [(0, "step", "implement"), (1, "job", "j"), (9000, "step", "check"), (9001, "rest", "")],
        [("agent", 0, 40, ""), ("checks", 9000, 9001, "")],
    ),
    "a person is waited for through the hand-over": (
        [(0, "person", "Ship it?"), (1, "step", "hand-over"), (70, "rest", "")],
        [("person", 0, 70, "Ship it?")],
    ),
}


@pytest.mark.parametrize(("told", "expected"), STORIES.values(), ids=STORIES)
def test_events_become_spans(told, expected):
    events = [
        Event(at, "a", kind, text, text if kind == "job" else None) for at, kind, text in told
    ]
    spans = spans_of(events, None, job_end=lambda job: 40)
    assert [(span.phase, span.start, span.end, span.why) for span in spans] == expected


def test_a_step_is_named_for_a_reader():
    events = [Event(at, "a", "step", step) for at, step in enumerate(("review", "show"))]
    spans = spans_of(events, None, job_end=lambda job: None)
    assert [span.name for span in spans] == ["review", "updating its status"]


def test_a_nights_wait_leaves_room_for_the_work():
    spans = [("agent", 0, 600), ("person", 600, 30_000), ("merge", 30_000, 30_600)]
    axis = Axis.over([Span(phase, "", start, end) for phase, start, end in spans])
    assert axis.folds == [(600, 30_000)]
    assert (axis.at(0), axis.at(30_600)) == (0, 100)
    assert axis.width(0, 600) > 45


@pytest.mark.parametrize("size", [1, 24, 200])
def test_boxes_never_overlap_and_stand_right_of_their_dependencies(size):
    needs = {f"pr{n}": [f"pr{d}" for d in (n // 3, n - 50) if 0 <= d < n] for n in range(size)}
    graph = lay_out(needs, {})
    boxes, grid = graph.boxes, graph.grid
    assert list(boxes) == list(needs)
    assert all(boxes[d].x + grid.width < boxes[id].x for id in needs for d in needs[id])
    for one, other in combinations(boxes.values(), 2):
        assert abs(one.x - other.x) > grid.width or abs(one.y - other.y) > grid.height


def test_a_fallback_has_an_edge_of_its_own_kind_and_a_cycle_is_still_drawn():
    boxes = lay_out({"a": [], "b": ["a"], "spare": ["a"]}, {"spare": ["b"]}).boxes
    assert boxes["spare"].x > boxes["b"].x
    assert (len(boxes["spare"].edges), len(boxes["spare"].fallback_edges)) == (1, 1)
    assert lay_out({"a": [], "b": ["c"], "c": []}, {"a": ["b"], "c": ["a"]}).boxes["b"].edges


def test_each_file_of_a_long_diff_gets_a_share():
    diff = "".join(
        f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n"
        + "+new\n" * added
        for name, added in (("my notes.md", 5000), ("b.py", 5000), ("c.py", 8))
    )
    files = [(f.path, f.added, f.removed, len(f.lines)) for f in split_patch(diff)]
    share = (MOST_LINES - 10) // 2
    assert files == [("my notes.md", 5000, 1, share), ("b.py", 5000, 1, share), ("c.py", 8, 1, 10)]


def test_a_diff_of_many_minified_files_is_counted_whole_and_shown_in_part():
    one = f"diff --git a/a.js b/a.js\n@@ -0,0 +1 @@\n+{'x' * 5000}\n"
    files = split_patch(one * (MOST_FILES + 1))
    assert [(each.added, each.left_out) for each in files[-2:]] == [(1, 0), (1, 2)]
    assert files[0].lines[1][1].endswith("x\n[cut short at 1,000 characters]")
