"""When a PR goes to `roles.escalate`, and that it goes only once."""

from dataclasses import replace

import pytest

from autopilot.core import outcomes as o
from autopilot.core.lifecycle import Policy, Step, next_step
from autopilot.core.state import Failure, Session
from autopilot.core.stops import Stop
from tests.core.test_lifecycle import MAJOR, after, change

POLICY = Policy(escalates=True, amendable=True, repairs=1, retries=0, max_rounds=1)
CHEAP = o.Attempted("cheap", Session(agent="cheap", id="1"))
STRONG = o.Attempted("strong", None)
CRASH = Stop(kind="retry", reason="it crashed")
GAVE_UP = Stop(kind="blocked", reason="the agent gave up", amendable=True)
FAILED = Failure(kind="check", summary="the tests failed", evidence="2 != 3")
REFUSED = o.Vetted("", [MAJOR.model_copy(update={"severity": "blocker"})])

BEGUN = [[o.Prepared("b0")], [o.Vetted("approach", [])]]
WRITTEN = [*BEGUN, [CHEAP, o.Edited(change("h1"), "cheap")]]
PUBLISHED = [*WRITTEN, [o.Passed("terms")], [o.Published(1, None)]]
STUCK = {
    "repairs": [*WRITTEN, [FAILED], [CHEAP, o.Edited(change("h2"))], [FAILED]],
    "no progress": [*WRITTEN, [FAILED], [CHEAP, o.Edited(change("h1"))]],
    "rounds": [*PUBLISHED, [o.Reviewed([MAJOR], "S")]],
    "gave up": [*BEGUN, [CHEAP, GAVE_UP]],
    "crashed": [*BEGUN, [CHEAP, CRASH]],
    "wrote nothing": [*BEGUN, [CHEAP, o.Edited(o.Change("b0", "b0", "tree", None))]],
}


def taken(steps, policy=POLICY):
    record = None
    for outcomes in steps:
        record = after(*outcomes, record=record, policy=policy)
    return record


@pytest.mark.parametrize("steps", STUCK.values(), ids=STUCK)
def test_a_stuck_pr_gets_one_fresh_try_before_an_amendment(steps):
    record = taken(steps)
    assert (record.escalation, record.session, record.awaits_amendment) == ("due", None, None)
    assert next_step(record, POLICY) in (Step.IMPLEMENT, Step.REPAIR)
    assert taken(steps, replace(POLICY, escalates=False)).awaits_amendment

    fixed = taken([*steps, [STRONG, o.Edited(change("h9"), "strong")]])
    assert next_step(fixed, POLICY) == Step.CHECK
    for ending in (CRASH, GAVE_UP):
        failed = taken([*steps, [STRONG, ending]])
        assert failed.awaits_amendment
        assert [each.agent for each in failed.escalations] == ["strong"]


@pytest.mark.parametrize(
    "steps",
    [
        [*PUBLISHED, [CRASH]],
        [*PUBLISHED, [o.Rejected("rejected by a person")]],
        [*PUBLISHED, [Stop(kind="blocked", reason="the hook failed")]],
        [BEGUN[0], [REFUSED], [REFUSED]],
        [*WRITTEN, [o.Spent(seconds=61)], [FAILED]],
    ],
    ids=["the reviewer crashed", "a person", "a hook", "vetting", "out of time"],
)
def test_what_no_edit_can_help_is_not_escalated(steps):
    record = taken(steps, replace(POLICY, amendable=False, max_wall_seconds=60))
    assert (record.status, record.escalations) == ("blocked", [])


def test_work_that_fails_again_gets_no_second_try():
    record = taken([*STUCK["repairs"], [STRONG, o.Edited(change("h9"), "strong")], [FAILED]])
    assert record.awaits_amendment and len(record.escalations) == 1


def test_the_try_counts_among_the_repairs_that_are_reported():
    assert [taken(STUCK[why]).repairs_total for why in ("repairs", "no progress")] == [2, 2]


def test_an_interruption_does_not_use_the_try_and_retry_gives_another():
    cut_short = [replace(STRONG, interrupted=True), Stop(kind="resume", reason="cut short")]
    assert taken([*STUCK["gave up"], cut_short]).escalation == "due"
    [begun] = taken([*STUCK["gave up"], cut_short, [o.Reopened()]]).escalations
    assert begun.agent == "strong"  # whose edits may yet merge

    again = [[STRONG, GAVE_UP], [o.Reopened()], [o.WorktreeChanged(None)], [CHEAP, GAVE_UP]]
    record = taken([*STUCK["gave up"], *again])
    assert [each.agent for each in record.escalations] == ["strong", None]
