"""Scripted faults. Each ends with the todo delivered, or in a stop that names what is missing."""

import pytest

from tests.support.delivery import (
    adding,
    amendment,
    is_filed,
    plan_files,
    plan_with_todo,
    requirement,
    rulings,
    verdicts,
    vetting,
)
from tests.support.project import pr
from tests.support.proposals import proposed

DELIVERED, BLOCKED, NEEDS_PERSON = 0, 1, 3
TEST_B = "Test command: `grep -qx b b.txt`"


def a_requirement_is_left_out(project):
    """`a` is to write c.txt too, and does not."""
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))


def b_cannot_pass(project, **keys):
    plan_with_todo(project, pr("b", covers=["rb"], criteria=[TEST_B], **keys))
    project.agent("implement", "echo wrong > b.txt", task="b")


def a_pr_leaves_out_a_requirement(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", adding("c", "rc"))


def the_planner_missed_part_of_the_todo(project):
    plan_with_todo(project, pr("a", covers=["ra"]))
    first, then = rulings(ra=True, todo=False), rulings(ra=True, rc=True, todo=True)
    project.answers("judge", "acceptance", first, then)
    project.answers("plan", "amend", adding("c", "rc") | {"requirements": [requirement("rc")]})


def two_prs_pass_apart_and_do_not_fit(project):
    prs = pr("a", covers=["fit"]), pr("b", covers=["fit"])
    plan_with_todo(project, *prs, requirements=[requirement("fit", "cmp a.txt b.txt")])
    project.answers("plan", "amend", adding("c", "fit", files=["b.txt", "c.txt"]))
    project.agent("implement", "usual; cp a.txt b.txt", task="c")


def a_spec_has_a_typo_in_its_command(project):
    plan_with_todo(project, pr("b", covers=["rb"], criteria=["Test command: `test -f b.tx`"]))
    project.answers("plan", "amend", amendment(proposed("b")))


def vetting_finds_a_spec_wrong(project):
    plan_with_todo(project, pr("b", covers=["rb"]))
    project.agent("vet", "if [ $N = 1 ]; then finding blocker 'No such API'; else usual; fi", "b")
    project.answers("plan", "amend", amendment(proposed("b")))


def an_agent_gives_up_on_too_large_a_pr(project):
    plan_with_todo(project, pr("b", covers=["ra", "rb"]))
    project.agent("implement", """[ -e a.txt ] && usual || answer '{"blocked": "No a"}'""", "b")
    rest = proposed("b", covers=["rb"], depends_on=["a"])
    project.answers("plan", "amend", amendment(proposed("a", covers=["ra"]), rest))


def a_pr_turns_out_needless(project):
    plan_with_todo(project, pr("a", covers=["ra"]), pr("b", covers=["ra"]))
    project.agent("implement", ":", task="b")
    project.answers("plan", "amend", amendment(drop=["b"]))


def the_planner_corrects_a_cycle(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", adding("c", "rc", depends_on=["c"]), adding("c", "rc"))


def the_judge_passes_what_fails_its_check(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", amendment())


def the_check_passes_what_the_judge_fails(project):
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.answers("judge", "acceptance", rulings(ra=False, todo=True))
    project.answers("plan", "amend", amendment())


def the_planner_amends_for_ever(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", *(adding(f"x{n}", "rc") for n in range(9)))


def the_planner_weakens_a_check(project):
    b_cannot_pass(project)
    project.answers("plan", "amend", amendment(proposed("b")))
    project.answers("vet", "", vetting("blocker", "b no longer checks the content"))


def a_weakened_check_gets_past_vetting(project):
    b_cannot_pass(project)
    prs = [pr("b", covers=["rb"], criteria=[TEST_B])]
    plan_with_todo(project, *prs, requirements=[requirement("rb", "grep -qx b b.txt")])
    project.answers("plan", "amend", amendment(proposed("b")), amendment())


def the_planner_drops_the_hard_pr(project):
    b_cannot_pass(project)
    project.answers("plan", "amend", amendment(proposed("x"), drop=["b"]))


def the_planner_changes_a_requirement(project):
    a_requirement_is_left_out(project)
    easier = [requirement("ra"), requirement("rc", "true")]
    project.answers("plan", "amend", adding("x", "rc") | {"requirements": easier})


def the_planner_changes_merged_work(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", amendment(proposed("a", files=["a.txt", "c.txt"])))


def the_planner_answers_nonsense(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", {"verdict": "fine"})


def the_planner_names_a_workflow(project):
    a_requirement_is_left_out(project)
    project.answers("plan", "amend", adding("c", "rc", files=[".github/workflows/ci.yml"]))


def the_planner_removes_a_human_criterion(project):
    b_cannot_pass(project, verification=[{"id": "look", "type": "human", "prompt": "Nice?"}])
    project.answers("plan", "amend", amendment(proposed("b", verification=[])))


def the_judge_skips_a_requirement(project):
    plan_with_todo(project)
    project.answers("judge", "acceptance", rulings(ra=True, todo=True))


def the_judge_cannot_check(project):
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.answers("judge", "acceptance", rulings(ra=None, todo=True))


def the_machine_lacks_a_tool(project):
    plan_with_todo(project, pr("a", covers=["ra"]), requirements=[requirement("ra", "no-such a")])


# The fault, the exit status, the planner's jobs, the amendments, and what a stop must say.
FAULTS = [
    (a_pr_leaves_out_a_requirement, DELIVERED, 1, 1, ""),
    (the_planner_missed_part_of_the_todo, DELIVERED, 1, 1, ""),
    (two_prs_pass_apart_and_do_not_fit, DELIVERED, 1, 1, ""),
    (a_spec_has_a_typo_in_its_command, DELIVERED, 1, 1, ""),
    (vetting_finds_a_spec_wrong, DELIVERED, 1, 1, ""),
    (an_agent_gives_up_on_too_large_a_pr, DELIVERED, 1, 1, ""),
    (a_pr_turns_out_needless, DELIVERED, 1, 1, ""),
    (the_planner_corrects_a_cycle, DELIVERED, 2, 1, ""),
    (the_judge_passes_what_fails_its_check, BLOCKED, 1, 0, "rc (There is a file c.txt) is not met"),
    (the_check_passes_what_the_judge_fails, BLOCKED, 1, 0, "is not met: saw ra"),
    (the_planner_amends_for_ever, BLOCKED, 3, 3, "has used its 3 amendments"),
    (the_planner_weakens_a_check, BLOCKED, 3, 0, "b no longer checks the content"),
    (a_weakened_check_gets_past_vetting, BLOCKED, 2, 1, "rb (There is a file b.txt) is not met"),
    (the_planner_drops_the_hard_pr, BLOCKED, 3, 0, "no PR covers the requirement"),
    (the_planner_changes_a_requirement, BLOCKED, 3, 0, "only a person may change or drop"),
    (the_planner_changes_merged_work, BLOCKED, 3, 0, "a has merged, so it cannot be changed"),
    (the_planner_answers_nonsense, BLOCKED, 3, 0, "gave a malformed answer"),
    (the_planner_names_a_workflow, NEEDS_PERSON, 1, 0, "ci.yml, which is protected"),
    (the_planner_removes_a_human_criterion, NEEDS_PERSON, 1, 0, "loses the human criterion"),
    (the_judge_skips_a_requirement, BLOCKED, 0, 0, "gave no verdict on rb"),
    (the_judge_cannot_check, NEEDS_PERSON, 0, 0, "could not be checked: saw ra"),
    (the_machine_lacks_a_tool, NEEDS_PERSON, 0, 0, "could not be checked: its check failed"),
]


@pytest.mark.parametrize(
    ("fault", "status", "planner_jobs", "amendments", "said"),
    [pytest.param(*row, id=row[0].__name__) for row in FAULTS],
)
def test_no_fault_ends_in_a_false_done(project, fault, status, planner_jobs, amendments, said):
    project.settings(vetting=fault is vetting_finds_a_spec_wrong, review={"enabled": False})
    fault(project)
    before = plan_files(project)

    report = project.run(expect=status).stdout.rpartition("\n\n")[2]

    state, delivered = project.state(), status == DELIVERED
    assert (state["status"] == "done") == is_filed(project) == delivered
    assert len(project.calls("plan", "amend")) == planner_jobs
    assert len(state["amendments"]) == amendments
    assert (plan_files(project) == before) == (amendments == 0)
    assert said in report
    if delivered:
        assert set(verdicts(project).values()) == {"met"}
        assert all(each["check_result"] == "passed" for each in state["requirements"].values())
