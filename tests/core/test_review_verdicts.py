"""The rules for judged criteria that are left to the reviewer."""

from dataclasses import replace

import pytest

from autopilot.agents.schemas import ReviewWithVerdicts
from autopilot.core import outcomes as o
from autopilot.core.criteria import Criterion, Verdict, digest, left_after, passed_in_review
from autopilot.core.lifecycle import Step, is_ready, next_step
from autopilot.core.state import Failure
from tests.core.test_lifecycle import MAJOR, POLICY, after, change, ready

LEFT = o.Passed("terms", judged=False)
CLEAN = o.Reviewed([], "M")
CLAIM = Criterion(id="c1", type="model_judge", text="It reads well")


def published(head):
    return [o.Edited(change(head)), LEFT, o.Published(1, None), o.StatusUpdated()]


def in_review(*then, **keys):
    return after(o.Prepared("b0"), o.Vetted("-", []), *published("h1"), *then, **keys)


def failed(reason):
    return Failure(kind="check", summary=reason)


def test_a_check_follows_the_review_and_the_forge_hears_of_both_at_once():
    assert next_step(in_review(), POLICY) == Step.REVIEW
    assert next_step(in_review(CLEAN), POLICY) == Step.CHECK
    assert next_step(in_review(CLEAN, o.Passed("terms")), POLICY) == Step.UPDATE_STATUS


def test_no_other_gate_makes_up_for_the_verdicts():
    assert not is_ready(in_review(CLEAN, o.Cleared(), o.SignedOff([])), POLICY)


def test_with_review_switched_off_meanwhile_the_check_is_due_again():
    assert next_step(in_review(), replace(POLICY, review=False)) == Step.CHECK


def test_the_judge_is_asked_before_findings_are_repaired_and_one_repair_gets_both():
    record = in_review(o.Reviewed([MAJOR], "M"))
    assert next_step(record, POLICY) == Step.CHECK
    record = after(failed("c1"), o.StatusUpdated(), record=record)
    assert (next_step(record, POLICY), record.findings_to_answer) == (Step.REPAIR, [MAJOR])


def test_changed_criteria_are_shown_on_the_forge_before_and_after_they_are_judged():
    record = ready(o.Voided())
    assert next_step(record, POLICY) == Step.UPDATE_STATUS
    record = after(o.StatusUpdated(), o.Passed("new terms"), record=record)
    assert next_step(record, POLICY) == Step.UPDATE_STATUS


def test_failed_verdicts_are_one_row_of_repairs_though_each_passes_its_commands():
    rounds = [each for n in (2, 3, 4) for each in (failed(f"c{n}"), CLEAN, *published(f"h{n}"))]
    assert in_review(*rounds, failed("c5"), CLEAN).error.startswith("still failing after 3")
    assert in_review(*rounds, CLEAN, o.Passed("terms")).repairs == 0


def test_a_repair_answers_the_findings_that_came_with_a_failed_verdict():
    record = in_review(failed("c1"), o.Reviewed([MAJOR], "M"), o.Edited(change("h2")))
    assert [finding.status for finding in record.findings] == ["addressed"]


def test_a_failed_command_and_a_failed_verdict_are_one_row_as_with_a_judge():
    record = after(o.Prepared("b0"), o.Edited(change("h0")), failed("verify"), *published("h1"))
    record = after(failed("c1"), CLEAN, record=record)
    assert (record.repairs, record.stuck_at) == (2, "check")  # a gate that every release can read


def test_a_failed_verdict_costs_a_repair_and_no_round_of_review():
    record = in_review(failed("c1"), o.Reviewed([MAJOR], "M"))
    assert (record.repairs, record.rounds, record.review_summary.rounds) == (1, 0, 1)


def test_two_bounds_that_are_reached_together_still_ask_the_planner():
    policy = replace(POLICY, amendable=True, repairs=0, max_rounds=1)
    record = in_review(failed("c1"), o.Reviewed([MAJOR], "M"), policy=policy)
    assert record.awaits_amendment and record.status == "review"


@pytest.mark.parametrize(
    ("passed", "ruled_on", "left"),
    [
        (True, digest([CLAIM]), []),
        (False, digest([CLAIM]), [CLAIM]),
        (True, digest([CLAIM.model_copy(update={"text": "It exists"})]), [CLAIM]),
        (True, None, [CLAIM]),  # as an earlier release stored it
    ],
)
def test_only_a_pass_on_the_present_wording_spares_the_judge(passed, ruled_on, left):
    verdicts = [Verdict(id="c1", passed=passed, ruled_on=ruled_on)]
    assert left_after([CLAIM], passed_in_review([CLAIM], verdicts)) == left


def test_a_ruling_never_stands_in_for_a_command():
    command = Criterion(id="c1", type="programmatic", text="-", argv=("true",), judged=True)
    assert left_after([command], [Verdict(id="c1", passed=True)]) == [command.without_judge()]


@pytest.mark.parametrize(
    "verdicts",
    [
        None,
        "all pass",
        {"c1": True},
        ["c1"],
        [{"id": "c1"}],
        [{"id": "c1", "passed": "yes"}],
        [{"id": "c1", "passed": True}, {"id": "c1", "passed": "no"}],
    ],
)
def test_a_malformed_verdict_is_none_and_spoils_no_review(verdicts):
    assert ReviewWithVerdicts(findings=[], verdicts=verdicts).verdicts == []
