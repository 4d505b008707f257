"""When a stacked PR follows a parent that has moved."""

import pytest

from autopilot.core.findings import Finding
from autopilot.core.lifecycle import Policy, Step, next_step
from autopilot.core.state import Evidence, NodeState

MOVED = NodeState(status="review", published="newer")
CHECKED = Evidence(checked="h", judged="p")
REVIEWED = Evidence(checked="h", judged="p", reviewed="p")
MAJOR = Finding(id="f1", severity="major", text="Wrong")


@pytest.mark.parametrize(
    ("facts", "step"),
    [
        ({}, Step.REVIEW),
        ({"evidence": Evidence(checked="h", left_to_review="p", reviewed="p")}, Step.CHECK),
        ({"evidence": REVIEWED, "findings": [MAJOR]}, Step.REPAIR),
        ({"evidence": REVIEWED}, Step.RESTACK),
        ({"published": None}, Step.RESTACK),
        ({"evidence": Evidence()}, Step.RESTACK),
    ],
)
def test_only_a_review_of_what_is_published_and_its_repair_go_first(facts, step):
    work = {"base": "older", "head": "h", "published": "h", "patch": "p", "evidence": CHECKED}
    child = NodeState(status="review", implemented=True, stacked_on="a", **work | facts)
    assert next_step(child, Policy(hosted=True), MOVED) == step
