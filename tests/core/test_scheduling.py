from autopilot.core.outcomes import Reopened, Skipped
from autopilot.core.plan import Plan, Pr, Spec
from autopilot.core.scheduling import StartOrder, plan_status, propagate_skips
from autopilot.core.state import NodeState, State
from autopilot.core.state_merge import merge_states
from autopilot.core.stops import Stop


def plan_of(**needs):
    prs = {
        id: Pr(id, id, id, Spec(""), "", files=(id,), depends_on=tuple(deps))
        for id, deps in needs.items()
    }
    return Plan(name="plan", key="plan", nodes=prs)


def records(plan, **known):
    return {id: known.get(id, NodeState()) for id in plan.prs}


def starting(plan, known, slots=9, **options):
    return [pr.id for pr in StartOrder(plan, **options).ready(records(plan, **known), (), slots)]


MERGED, AT_WORK = NodeState(status="merged"), NodeState(status="implementing")
PUBLISHED = NodeState(status="review", published="h")


def test_the_longest_chain_takes_the_last_slot():
    assert starting(plan_of(a="", b="", c="b"), {}, slots=1) == ["b"]


def test_only_waves_wait_for_an_unrelated_pr():
    plan, known = plan_of(a="", b="", c="b"), {"a": AT_WORK, "b": MERGED}
    assert starting(plan, known) == ["c"]
    assert starting(plan, known, waves=True) == []


def test_a_stack_starts_on_one_published_dependency_that_holds_all_the_others():
    plan = plan_of(a="", b="a", z="", c="az")
    assert starting(plan, {"a": AT_WORK, "z": MERGED}, stack=True) == []
    assert starting(plan, {"a": PUBLISHED, "z": MERGED}, stack=True) == ["b"]
    assert starting(plan, {"a": PUBLISHED, "z": MERGED}) == []


def test_dependants_are_skipped_and_reopened_with_their_cause():
    plan = plan_of(a="", b="a", c="")
    assert list(propagate_skips(plan, records(plan, a=NodeState(status="blocked")))) == [
        ("b", Skipped("a"))
    ]
    skipped = NodeState(status="skipped", skipped_for="a")
    assert list(propagate_skips(plan, records(plan, b=skipped))) == [("b", Reopened())]
    assert list(propagate_skips(plan, records(plan, b=NodeState(status="skipped")))) == []


def test_a_plan_is_done_only_when_all_has_merged_and_nothing_is_in_doubt():
    blocked = NodeState(status="blocked")
    parked = NodeState(status="review", stop=Stop(kind="person", reason="?"))
    assert plan_status([MERGED]) == "done"
    assert plan_status([MERGED, blocked]) == "blocked"
    assert plan_status([blocked, parked]) == "in_progress"
    assert plan_status([NodeState(status="merged", landed_untested=True)]) == "in_progress"


def state(revision, **prs):
    return State(revision=revision, prs=prs)


def test_a_rewound_or_missing_file_loses_to_the_runs_own():
    own = state(5, a=MERGED)
    assert merge_states(state(2, a=NodeState()), own) == merge_states(None, own) == own


def test_a_hand_edit_changes_the_status_and_nothing_that_jobs_depend_on():
    own = state(5, a=NodeState(status="blocked", seq=9, head="h", retry_count=2))
    record = merge_states(state(5, a=NodeState(status="pending")), own).prs["a"]
    assert (record.status, record.reopened, record.seq, record.retry_count) == (
        "pending",
        True,
        9,
        0,
    )


def test_merged_from_anywhere_else_is_only_a_claim():
    assert merge_states(state(0, a=MERGED), None).prs["a"].claimed == "pending"
    assert merge_states(state(5, a=MERGED), state(5, a=MERGED)).prs["a"].status == "merged"
