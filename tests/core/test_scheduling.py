from dataclasses import replace

from autopilot.core.outcomes import Reopened, Skipped
from autopilot.core.plan import Plan, Pr, Spec
from autopilot.core.scheduling import StartOrder, plan_status, propagate_skips, work_to_start_on
from autopilot.core.state import Evidence, NodeState, State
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
CHECKED = NodeState(status="implementing", base="b", head="h", evidence=Evidence(checked="h"))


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


def test_a_stack_starts_on_a_parent_that_is_about_to_be_published():
    assert starting(plan_of(a="", b="a"), {"a": CHECKED}, stack=True) == ["b"]


def test_a_pr_starts_early_only_on_work_that_has_all_passed_its_checks():
    plan, both = plan_of(a="", b="", c="ab"), {"a": CHECKED, "b": CHECKED}
    assert starting(plan, both, stack=True) == ["c"]
    assert starting(plan, both | {"b": MERGED}, stack=True) == ["c"]
    assert starting(plan, both) == []
    for fact in ({"head": "repaired"}, {"status": "blocked"}, {"missing": True}):
        assert starting(plan, both | {"b": CHECKED.model_copy(update=fact)}, stack=True) == []
    for own in (NodeState(no_early_start=True), NodeState(head="begun")):
        assert starting(plan, both | {"c": own}, stack=True) == []


def test_an_early_start_takes_in_every_unmerged_ancestor_from_the_bottom_up():
    plan = plan_of(z="", y="z", m="", c="my")
    known = records(plan, z=CHECKED, y=CHECKED, m=MERGED)
    assert list(work_to_start_on(plan.prs.values(), plan.prs["c"], known)) == ["z", "y"]
    assert not work_to_start_on(plan.prs.values(), plan.prs["c"], known | {"z": AT_WORK})


def test_a_childs_claims_do_not_keep_its_parent_from_starting_again():
    plan = plan_of(a="", b="a")
    plan.prs["b"] = replace(plan.prs["b"], files=("a",))
    for child in ({"stacked_on": "a"}, {"started_early_on": ["a"]}):
        assert starting(plan, {"b": AT_WORK.model_copy(update=child)}) == ["a"]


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
