"""What conflicts cost a PR."""

from autopilot.core import outcomes as o
from autopilot.core.limits import MAX_CONFLICTS
from autopilot.core.state import Failure
from tests.core.test_lifecycle import MAJOR, after, change, ready


def settled(n):
    conflict = Failure(kind="conflict", summary=f"with b{n}", gate="merge")
    return conflict, o.Edited(change(f"s{n}", base=f"b{n}")), o.Reviewed([], "M")


def test_settled_conflicts_use_up_no_repair_and_no_round_but_have_a_bound():
    record = ready(*(outcome for n in range(MAX_CONFLICTS) for outcome in settled(n)))
    assert (record.status, record.repairs, record.rounds) == ("review", 0, 1)
    assert after(o.Reviewed([MAJOR], "M"), record=record).status == "review"
    assert "20 conflicts" in after(settled(99)[0], record=record).error


def test_each_repair_that_leaves_a_conflict_unsettled_counts():
    markers = [Failure(kind="conflict", summary=f"markers in {n}") for n in range(3)]
    conflict, *settling = settled(0)
    assert ready(conflict, *markers[:2], *settling).repairs == 2
    assert ready(conflict, *markers).error.startswith("still failing after 3 repairs")


def test_a_conflict_is_settled_even_after_the_last_repair():
    record = ready()
    for n in range(3):
        failure = Failure(kind="check", summary=f"c{n}", gate="merge")
        record = after(failure, o.Edited(change(f"r{n}")), record=record)
    record = after(*settled(0), record=record)
    assert (record.status, record.repairs) == ("review", 3)
