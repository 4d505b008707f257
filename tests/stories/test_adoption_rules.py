"""The rules for an adopted PR, and how a plan's own PR is told from somebody else's."""

from dataclasses import replace

import pytest

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Policy, Step, next_step
from autopilot.core.scheduling import plan_status
from autopilot.core.state import Evidence, NodeState, State
from autopilot.core.state_merge import merge_states
from autopilot.core.transitions import apply
from autopilot.forges.forge import PullOrigin
from tests.support.project import PLAN, pr

STAYS_OPEN = Policy(hosted=True, review=False, stays_open=True, target="main")
READY = NodeState(
    status="review",
    implemented=True,
    target="main",
    base="b",
    head="h",
    published="h",
    patch="p",
    evidence=Evidence(checked="h", judged="p", cleared="h"),
)
LEFT_OPEN = apply(READY, [o.LeftOpen("Merge it")], STAYS_OPEN, 0)


@pytest.mark.parametrize(
    ("record", "changes", "step"),
    [
        (READY, {}, Step.LEAVE_OPEN),
        (LEFT_OPEN, {}, None),
        (LEFT_OPEN, {"stays_open": False}, Step.MERGE),
        (LEFT_OPEN, {"target": "release"}, Step.PREPARE),
    ],
)
def test_only_merge_takes_it_past_ready(record, changes, step):
    assert next_step(record, replace(STAYS_OPEN, **changes)) == step


@pytest.mark.parametrize("outcome", [o.Cleared(holds=False), o.Reopened("More"), o.Skipped()])
def test_its_plan_is_done_until_something_changes(outcome):
    stored = merge_states(State(prs={"a": LEFT_OPEN}), State(prs={"a": LEFT_OPEN})).prs["a"]

    assert plan_status([stored]) == "done"
    assert plan_status([apply(stored, [outcome], STAYS_OPEN, 0)]) != "done"


@pytest.mark.parametrize(
    ("body", "ours"),
    [
        ("`pr1` of the plan `Export`, made by autopilot.\n\n## Spec", True),
        ("Read me first.\r\n\r\n`pr1` of the plan `Export`, made by autopilot.\r\n", True),
        ("Text\n\n<!-- autopilot-lines AbCd -->", True),
        ("Follows up a PR made by autopilot.", False),
        ("> `pr1` of the plan `Export`, made by autopilot.", False),
        ("", False),
    ],
)
def test_autopilots_own_description_is_known_from_any_release(body, ours):
    assert PullOrigin("anybody", "branch", "Title", body).by_autopilot is ours


def test_a_plan_that_adopts_has_no_other_pr(project):
    project.plan(pr("a", adopt={"number": 1, "target": "main"}), pr("b"))

    said = project.cli("validate", PLAN, expect=2)

    assert "a plan that adopts a PR has no other PR" in said.stdout + said.stderr


@pytest.mark.parametrize(
    ("number", "why"), [("1", "the local forge"), ("twelve", "not a PR's number")]
)
def test_adopt_needs_a_number_and_a_hosted_forge(project, number, why):
    assert why in project.cli("adopt", number, expect=2).stderr
    assert not (project.path / "docs").exists()
