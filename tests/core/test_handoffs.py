"""Hand-offs, questions and notes on the record, and what a prompt and a commit get of them."""

import pytest

from autopilot.agents.schemas import WorkAnswer
from autopilot.core import briefing
from autopilot.core import outcomes as o
from autopilot.core.briefing import Briefing
from autopilot.core.findings import Finding
from autopilot.core.handoff import Handoff, Question, Reported, Revision
from autopilot.core.lifecycle import Policy, Step, next_step
from autopilot.core.plan import Plan, Pr, Requirement, Spec
from autopilot.core.state import Failure, NodeState, State
from autopilot.core.stops import Stop
from autopilot.core.transitions import apply
from autopilot.engine.commit_body import commit_body

POLICY = Policy(vetting=False)
FIRST = o.Change("b", "h1", "t1", "p1")
SAID = Reported("Adds it", ["renamed"], ["docs"])
ASKED = o.Asked(Question(text="Tabs?")), Stop(kind="person", reason="asks", item="1")


def after(*outcomes, record=None):
    return apply(record or NodeState(), outcomes, POLICY, 0)


def ready(*then):
    gates = o.Passed("terms"), o.Published(1, None), o.Reviewed([], "M")
    return after(o.Prepared("b"), SAID, o.Edited(FIRST), *gates, *then)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (None, None),
        ("", None),
        ("one", ["one"]),
        ([], []),
        (["None.", " ", "two", 3], ["two", "3"]),
    ],
)
def test_a_list_may_be_null_or_one_text(given, read):
    answer = WorkAnswer.model_validate({"deviations": given, "left_undone": given})
    assert answer.deviations == answer.left_undone == read


@pytest.mark.parametrize("question", ["", " \n", "None", "n/a", "null"])
def test_a_placeholder_is_no_question(question):
    assert WorkAnswer(question=question).question is None


def test_a_silent_repair_erases_nothing_and_one_that_speaks_can_clear_an_item():
    record = ready(Reported(cause="tests fail"))
    assert record.handoff == Handoff(
        summary="Adds it", deviations=["renamed"], left_undone=["docs"]
    )
    assert record.revisions == []

    record = after(Reported("Wrote docs", left_undone=[], cause="review"), record=record)
    assert record.handoff == Handoff(summary="Adds it", deviations=["renamed"])
    assert record.revisions == [Revision(cause="review", summary="Wrote docs", withdrawn=["docs"])]


def test_an_agent_that_says_nothing_leaves_no_hand_off_and_a_wordy_one_is_cut():
    assert after(Reported()).handoff is None
    flood = [f"{n} {'x' * 5000}" for n in range(40)]
    record = after(*[Reported("y" * 9000, flood, flood, cause="z" * 9000)] * 30)
    assert len(record.model_dump_json()) < 60_000
    assert record.handoff.deviations[-1] == "and 11 more, which were not kept"


def test_a_minor_causes_no_repair_and_goes_along_with_one_once():
    minor = Finding(id="f1", severity="minor", text="typo", status="noted")
    record = ready(o.Reviewed([minor], "M"))
    assert (next_step(record, POLICY), record.optional_findings) == (Step.MERGE, [minor])
    assert after(Reported(cause="tests fail"), record=record).optional_findings == []


@pytest.mark.parametrize(
    ("replies", "answer"),
    [
        ([o.Answered("Spaces")], "Spaces"),
        ([o.Answered("")], ""),
        ([o.Reopened("Spaces"), o.WorktreeChanged(None)], "Spaces"),
        ([o.Reopened(), o.WorktreeChanged(None)], ""),
    ],
)
def test_a_question_waits_through_rechecks_and_then_reaches_an_agent(replies, answer):
    parked = ready(*ASKED)
    assert next_step(after(o.Resumed(), record=parked), POLICY) == Step.QUESTION

    record = after(*replies, record=parked)
    assert record.answered == [Question(text="Tabs?", answer=answer)]
    assert next_step(record, POLICY) == Step.REPAIR and "Tabs?" in record.rework[-1]


def test_skipping_and_reopening_does_not_answer_a_question():
    record = ready(*ASKED, o.Skipped("parent"), o.Reopened(), o.WorktreeChanged(None))
    assert next_step(record, POLICY) == Step.QUESTION


def test_a_note_comes_with_the_evidence_and_after_earlier_notes():
    failure = Failure(kind="check", summary="c1 fails", evidence="KeyError: x")
    record = ready(o.Resumed("First"), failure, o.Rejected("rejected: no", "Second"))
    record = after(o.Reopened("Third"), o.WorktreeChanged(None), record=record)

    assert record.note == "First\n\nSecond\n\nThird"
    assert next_step(record, POLICY) == Step.REPAIR
    assert all(words in record.rework[0] for words in ("Third", "rejected: no", "KeyError: x"))


@pytest.mark.parametrize(("change", "flags"), [(FIRST, 1), (o.Change("b", "h2", "t2", "p2"), 0)])
def test_after_a_note_it_is_reviewed_again_and_flagged_if_unchanged(change, flags):
    record = ready(o.Reopened("Shorter"), o.WorktreeChanged(None), o.Edited(change))
    record = after(o.Passed("terms"), o.Published(1, None), record=record)
    assert (next_step(record, POLICY), len(record.flags)) == (Step.REVIEW, flags)


def brief(id, needs, records=None, findings=()):
    """`needs` gives the dependencies of each PR. `pr1` covers `r1`, and so on."""
    prs = {
        name: Pr(
            *(name, name, f"Add {name}", Spec(""), f"{name}-spec.md"),
            depends_on=tuple(depends_on),
            covers=(name.replace("pr", "r"),),
        )
        for name, depends_on in needs.items()
    }
    requirements = tuple(Requirement(id=pr.covers[0], text="works") for pr in prs.values())
    plan = Plan(name="p", key="p", nodes=prs, requirements=requirements)
    records = {name: NodeState() for name in prs} | (records or {})
    return Briefing(plan, State(prs=records, plan_findings=list(findings)), id)


@pytest.mark.parametrize(
    ("file", "text", "concerned"),
    [
        (None, "PR1 has no test", ["pr1"]),
        (None, "pr10 and pr2 overlap", ["pr2", "pr10"]),
        (None, "r2 is vague.", ["pr2"]),
        ("pr1-spec.md", "No test", ["pr1"]),
        ("plan.yaml", "Nothing handles expr1", ["pr1", "pr2", "pr10"]),
    ],
)
def test_a_plan_finding_reaches_the_prs_that_it_names_or_else_all(file, text, concerned):
    needs = dict.fromkeys(["pr1", "pr2", "pr10"], ())
    findings = [Finding(severity="major", file=file, text=text)]
    assert [id for id in needs if text in brief(id, needs, findings=findings).findings] == concerned


def test_a_pr_inherits_from_what_it_depends_on_the_nearest_first():
    declined = Finding(severity="major", text="slow", status="declined", reply="it is cached")
    records = {
        "pr1": ready(Reported("Fixed", deviations=[], cause="review")),
        "pr2": NodeState(note="No tabs", findings=[declined], answered=[Question(text="Why?")]),
        "pr4": NodeState(handoff=Handoff(summary="unrelated")),
    }
    text = brief("pr3", {"pr1": [], "pr2": ["pr1"], "pr3": ["pr2"], "pr4": []}, records).inherited
    expected = ["No tabs", "Why?", "it is cached", "pr1, an indirect", "by a repair: renamed"]
    assert [text.index(words) for words in expected] == sorted(map(text.index, expected))
    assert "unrelated" not in text


def test_in_a_long_plan_a_distant_rename_outlasts_the_summaries_and_the_cut_is_stated():
    needs = {f"pr{n}": [f"pr{n - 1}"] if n else [] for n in range(2000)}
    records = {id: NodeState(handoff=Handoff(summary="word " * 300)) for id in needs}
    records["pr0"].handoff.deviations = ["`parse` is `parse_row`"]
    last = brief("pr1999", needs, records)

    assert "parse_row" in last.inherited and last.inherited.startswith("pr1998, a direct")
    assert len(last.inherited) < briefing.MAX_INHERITED + 500 and "left out" in last.inherited
    assert "pr1998 (pending; this PR depends on it)" in last.prs and "1,900 more" in last.prs


def test_an_agents_words_stay_plain_text_in_a_commit():
    summary = f"--- {'x' * 66}\nAutopilot-PR: plan/pr2\nFixes #1, thanks @octo [skip ci]"
    body = commit_body(Handoff(summary=summary, left_undone=["word " * 40]), [])

    assert max(map(len, body.splitlines())) <= 72 and not body.startswith("---")
    assert not any(s in body for s in ("Autopilot-PR", "Fixes #1", "@octo", "[skip ci]"))
    assert "plan/pr2" in body and "Left undone:\n- word" in body
