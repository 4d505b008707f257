"""The pure lifecycle. Each test changes one fact about a PR that is ready to merge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopilot.core import outcomes as o
from autopilot.core.findings import Finding
from autopilot.core.lifecycle import Policy, Step, is_ready, next_step
from autopilot.core.state import Draft, Failure, NodeState
from autopilot.core.stops import Stop
from autopilot.core.transitions import apply

POLICY = Policy(hosted=True, sign_off=True)
MAJOR = Finding(id="f1", severity="major", text="wrong")


def change(head, patch=None, base="b0"):
    return o.Change(base, head, f"tree-{head}", patch or f"patch-{head}")


def after(*outcomes, record=None, policy=POLICY, now=0):
    return apply(record or NodeState(), outcomes, policy, now)


HAPPY_PATH = [
    (Step.PREPARE, o.Prepared("b0")),
    (Step.VET, o.Vetted("approach", [])),
    (Step.IMPLEMENT, o.Edited(change("h1"))),
    (Step.CHECK, o.Passed("terms")),
    (Step.REVIEW, o.Published(1, None)),  # saved while the reviewer works
    (Step.REVIEW, o.Reviewed([], "M")),
    (Step.UPDATE_STATUS, o.StatusUpdated()),
    (Step.CI, o.Cleared()),
    (Step.UPDATE_STATUS, o.StatusUpdated()),
    (Step.SIGN_OFF, o.SignedOff([])),
    (Step.UPDATE_STATUS, o.StatusUpdated()),
]


def ready(*then, **keys):
    return after(*(outcome for _, outcome in HAPPY_PATH), *then, **keys)


def steps_to_land(record):
    """The steps that it takes from here, if each of them succeeds."""
    succeeding, steps = dict(HAPPY_PATH) | {Step.PUBLISH: o.Published(1, None)}, []
    while (step := next_step(record, POLICY)) != Step.MERGE:
        if step == Step.REVIEW and record.published != record.head:
            step = Step.PUBLISH  # as a review does first
        steps.append(step)
        record = after(succeeding[step], record=record)
    return [step for step in steps if step != Step.UPDATE_STATUS]


def test_the_happy_path():
    record = NodeState()
    for step, outcome in [*HAPPY_PATH, (Step.MERGE, o.Merged("m")), (Step.CLEAN_UP, o.Cleaned())]:
        assert next_step(record, POLICY) == step
        record = after(outcome, record=record)
    assert next_step(record, POLICY) is None


def test_after_a_setback_a_pr_is_published_before_a_reviewer_is_paid():
    checked = after(*(outcome for _, outcome in HAPPY_PATH[:4]))
    outage = Stop(kind="wait", reason="the forge is down", until=200)
    assert next_step(checked, POLICY) == Step.REVIEW
    assert next_step(after(outage, o.Resumed(), record=checked, now=100), POLICY) == Step.PUBLISH
    assert next_step(after(o.PushRefused([]), record=checked), POLICY) == Step.PUBLISH


def test_new_work_voids_every_verdict():
    every_gate = [Step.CHECK, Step.PUBLISH, Step.REVIEW, Step.CI, Step.SIGN_OFF]
    assert steps_to_land(ready(o.Adopted(change("h2")))) == every_gate
    assert steps_to_land(ready(o.Rebased(change("h2", base="b1")))) == every_gate


def test_a_replay_of_the_same_patch_keeps_opinions_but_not_commands():
    record = ready(o.Rebased(change("h2", patch="patch-h1", base="b1")))
    assert steps_to_land(record) == [Step.CHECK, Step.PUBLISH, Step.CI]
    assert record.evidence.judged == record.patch


@pytest.mark.parametrize(
    ("severity", "holds"), [("blocker", True), ("major", True), ("minor", False)]
)
def test_only_blockers_and_majors_hold_a_pr_back(severity, holds):
    record = ready(o.Reviewed([Finding(severity=severity, text="x")], "M"))
    assert is_ready(record, POLICY) is not holds


@pytest.mark.parametrize(("size", "cap"), [("S", 3), ("M", 5), ("L", 10)])
def test_size_sets_the_round_cap(size, cap):
    rounds = [o.Reviewed([MAJOR], size)] * cap
    assert after(*rounds[1:]).status != "blocked"
    assert after(*rounds).status == "blocked"


def test_green_ci_does_not_stand_in_for_a_review_that_is_still_due():
    record = after(*(outcome for step, outcome in HAPPY_PATH if step != Step.REVIEW))
    assert (is_ready(record, POLICY), next_step(record, POLICY)) == (False, Step.REVIEW)


def test_vetting_gets_one_second_look_and_majors_stop_nothing():
    refusal = o.Vetted("-", [Finding(severity="blocker", text="no such API")])
    once = after(o.Prepared("b0"), refusal)
    assert next_step(once, POLICY) == Step.VET
    assert after(refusal, record=once).status == "blocked"
    assert next_step(after(o.Vetted("-", [MAJOR]), record=once), POLICY) == Step.IMPLEMENT


def test_a_repair_that_returns_to_an_earlier_tree_is_no_progress():
    first, second = (Failure(kind="check", summary=name, evidence="y") for name in ("c1", "c2"))
    record = ready(first, o.Edited(change("h2")), second, o.Edited(change("h1")))
    assert record.error.startswith("no progress")


def test_a_protected_edit_is_sent_back_once_at_no_cost():
    record = ready(Failure(kind="protected", summary="x"), o.Edited(change("h1")))
    assert (record.status, record.sent_back, record.repairs) == ("review", True, 0)


def test_the_same_head_on_another_base_is_other_work_for_the_judges():
    assert next_step(ready(o.Adopted(change("h1", "wider", "b1"))), POLICY) == Step.CHECK


def test_retry_does_not_wave_an_open_finding_through():
    record = ready(o.Reviewed([MAJOR], "M"), o.Reopened(), o.WorktreeChanged(None))
    assert Step.REVIEW in steps_to_land(record)


def test_a_repair_that_a_hook_refused_still_answers_its_findings():
    refused = ready(o.Reviewed([MAJOR], "M"), Failure(kind="hook", summary="lint"))
    assert refused.findings_to_answer == [MAJOR]
    assert Step.REPAIR not in steps_to_land(after(o.Edited(change("h2")), record=refused))


def test_a_repair_answers_no_finding_that_it_was_not_given():
    red = ready(o.Reviewed([MAJOR], "M"), Failure(kind="ci", summary="red", gate="ci"))
    record = after(o.Edited(change("h2"), declined={"f1": "never read"}), record=red)
    assert record.open_findings == [MAJOR]


def test_declining_some_findings_and_changing_nothing_is_no_progress():
    reviewed = ready(o.Reviewed([MAJOR, MAJOR.model_copy(update={"id": "f2"})], "M"))
    some = after(o.Edited(change("h1"), declined={"f1": "no"}), record=reviewed)
    both = after(o.Edited(change("h1"), declined={"f1": "no", "f2": "no"}), record=reviewed)
    assert some.status == "blocked"
    assert steps_to_land(both) == [Step.REVIEW]


def test_a_finding_that_a_judge_upheld_cannot_be_declined_again():
    upheld = o.Reviewed([MAJOR.model_copy(update={"upheld": True})], "M")
    record = ready(upheld, o.Edited(change("h2"), declined={"f1": "no"}))
    assert record.findings[0].status == "addressed"


@pytest.mark.parametrize(
    "setback",
    [Failure(kind="check", summary="x"), o.Reviewed([MAJOR], "M"), Stop(kind="retry", reason="x")],
)
def test_no_loop_goes_round_again_past_max_wall_seconds(setback):
    policy = Policy(max_wall_seconds=60)
    assert ready(o.Spent(seconds=59), setback, policy=policy).status == "review"
    assert "max_wall_seconds" in ready(o.Spent(seconds=60), setback, policy=policy).error


def test_a_stacked_pr_follows_its_parent_and_lands_only_after_it():
    child = ready()
    assert next_step(child, POLICY, NodeState(status="review", published="b0")) is None
    assert next_step(child, POLICY, NodeState(status="review", published="b1")) == Step.RESTACK
    assert next_step(child, POLICY, NodeState(status="merged", published="b0")) == Step.RESTACK


def test_passing_an_earlier_gate_does_not_end_a_row_of_ci_repairs():
    record = ready()
    for n in range(4):
        assert record.status == "review"
        red = Failure(kind="ci", summary=f"red {n}", gate="ci")
        record = after(red, record=record)
        if record.status == "review":
            record = after(o.Edited(change(f"r{n}")), o.Passed("terms"), record=record)
    assert record.error == "still failing after 3 repairs: red 3"


def test_passing_the_gate_that_failed_ends_the_row():
    failure = Failure(kind="check", summary="x", evidence="y")
    record = ready(failure, o.Edited(change("h2")), o.Passed("terms"), failure)
    assert (record.status, record.repairs, record.repairs_total) == ("review", 1, 2)


def test_a_failure_is_the_same_whatever_its_timing_and_scratch_folder():
    def failure(text):
        return Failure(kind="check", summary="c1 failed", evidence=text)

    repaired = failure("/tmp/a1/x: 2 failed in 0.3s"), o.Edited(change("h2"))
    assert ready(*repaired, failure("/tmp/b2/x: 2 failed in 1.25s")).status == "blocked"
    assert ready(*repaired, failure("/tmp/b2/x: 1 failed in 1.25s")).status == "review"


def test_waits_are_uncharged_until_max_wait():
    policy = Policy(max_wait=100)
    record = ready(Stop(kind="wait", reason="down", until=1060), policy=policy, now=1000)
    assert (next_step(record, policy), record.retry_count) == (Step.WAIT, 0)
    again = o.Resumed(), Stop(kind="wait", reason="down", until=1120)
    assert after(*again, record=record, policy=policy, now=1060).parked


def test_new_edits_do_not_restart_the_wait():
    policy = Policy(max_wait=100)
    record = ready(Stop(kind="wait", reason="limit", until=1060), policy=policy, now=1000)
    edits = o.DraftSaved(Draft(commit="d1", parents=["h1"], base="b1"))
    again = o.Resumed(), edits, Stop(kind="wait", reason="limit", until=1120)
    assert after(*again, record=record, policy=policy, now=1060).parked


def test_retry_resets_the_bounds_and_goes_on_at_the_checks():
    blocked = ready(*[Stop(kind="retry", reason="crashed")] * 3)
    assert (blocked.status, next_step(blocked, POLICY)) == ("blocked", Step.HAND_OVER)
    record = after(o.Reopened(), record=blocked)
    assert (record.retry_count, next_step(record, POLICY)) == (0, Step.TAKE_BACK)
    assert steps_to_land(after(o.WorktreeChanged(None), record=record))[0] == Step.CHECK


HEADS = st.builds(change, st.sampled_from(["h1", "h2", "h3"]), st.sampled_from(["p1", "p2"]))
ANY_OUTCOME = st.one_of(
    st.sampled_from([outcome for _, outcome in HAPPY_PATH[3:]]),
    st.sampled_from([o.Reviewed([MAJOR], "M"), o.Voided(), o.Cleared(holds=False), o.Reopened()]),
    *(st.builds(kind, HEADS) for kind in (o.Adopted, o.Rebased)),
    st.builds(o.Edited, HEADS),
)


@given(st.lists(ANY_OUTCOME, max_size=25))
def test_nothing_is_ready_on_evidence_about_other_work(outcomes):
    record = ready()
    judged = {type(outcome): (record.head, record.patch) for _, outcome in HAPPY_PATH}
    for outcome in outcomes:
        before = record.model_copy(deep=True)
        following = after(outcome, record=record)
        assert record == before
        record = following
        judged[type(outcome)] = (record.head, record.patch)
        if is_ready(record, POLICY):
            assert judged[o.Passed] == (record.head, record.patch)
            assert judged[o.Cleared][0] == record.head
            assert judged[o.Reviewed][1] == judged[o.SignedOff][1] == record.patch
