"""Amendments by the planner, of its own accord or at a person's request."""

import pytest

from tests.support.delivery import (
    adding,
    amendment,
    plan_files,
    plan_with_todo,
    requirement,
    vetting,
)
from tests.support.hosted import hosted
from tests.support.project import PLAN, pr
from tests.support.proposals import TODO, proposed
from tests.support.spending import spending
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

TYPO = ["Test command: `ls b.tx`"]


@pytest.fixture
def project(project):
    project.without_gates()
    return project


def test_the_planner_gets_the_evidence_and_the_agent_the_change(project):
    b, c = pr("b", covers=["rb"], criteria=TYPO), pr("c", covers=["rc"], depends_on=["b"])
    plan_with_todo(project, b, c)
    project.settings(hooks={"on_error": [{"run": "touch errors"}]})
    project.answers("plan", "amend", amendment({"id": "b", "spec": proposed("b")["spec"]}))

    output = project.run().stdout

    assert "No such file" in project.prompt("plan", "amend")
    assert "b: Test command: `ls b.tx`" in project.prompt("vet", "")
    assert "+- Test command: `test -f b.txt`" in project.prompt("repair", "b", 2)
    assert len(project.calls("implement", "b")) == 1
    assert "skipped" not in output and not (project.path / "errors").exists()
    [made] = project.state()["amendments"]
    assert (made["by"], made["changed"]) == ("planner", ["b"]) and "ls b.tx" in made["cause"]


def test_an_amended_pr_keeps_its_work_and_gets_that_of_its_new_dependency(project):
    plan_with_todo(project, pr("b", covers=["rb"], criteria=["Test command: `ls a.txt`"]))
    project.answers("plan", "amend", amendment(proposed("a"), {"id": "b", "depends_on": ["a"]}))
    project.agent("repair", "cat a.txt b.txt > $DESK/seen; true")
    project.run()
    assert project.merged() == ["a", "b"]
    assert (project.desk / "seen").read_text() == "a\nb\n"


def test_a_persons_comments_and_keys_stay_in_the_plan(project):
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    text = """\
# Agreed on Monday
name: "1.10"
requirements:
  - {id: ra, text: There is a file a.txt}
  - {id: rc, text: There is a file c.txt, check: test -f c.txt}
prs:
  - id: a  # the easy one
    branch: feature/a
    title: 'No'
    spec: a.md
    covers: ra, rc
    size: s
"""
    project.repo.write({f"{PLAN}/plan.yaml": text})
    project.answers("plan", "amend", adding("c", "rc"))
    project.run()
    assert plan_files(project)["plan.yaml"].startswith(f"{text}  - id: c\n")


def test_the_whole_proposal_may_be_given_again(project):
    requirements = [requirement("ra", "test -f a.txt\n"), requirement("rc")]
    plan_with_todo(project, pr("a", covers=["ra", "rc"]), requirements=requirements)
    same = proposed("a", covers=["ra", "rc"], spec=plan_files(project)["a.md"])
    again = amendment(same, proposed("c", covers=["rc"]), requirements=requirements)
    project.answers("plan", "amend", again)
    assert (
        "rc (There is a file c.txt) is not met" in project.run().stdout.partition("plan amend")[0]
    )
    [made] = project.state()["amendments"]
    assert (made["added"], made["changed"], made["requirements"]) == (["c"], [], [])


def test_a_major_goes_back_once_and_then_along_with_the_pr(project):
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    project.answers("plan", "amend", adding("c", "rc"))
    project.answers("vet", "", vetting("major", "c: mind the encoding"))
    project.run()
    assert "mind the encoding" in project.prompt("plan", "amend", 2)
    assert "mind the encoding" in project.prompt("implement", "c")


def test_the_planners_question_is_asked_and_answered(project):
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    wrong, asking = adding("c", "unknown"), adding("c", "rc") | {"questions": ["Which encoding?"]}
    project.answers("plan", "amend", wrong, wrong, asking, adding("c", "rc"))
    project.run(expect=3)
    [item] = project.inbox()
    project.cli("approve", item["id"], "--note", "Latin-1")
    plan_with_todo(project, pr("a", covers=["ra", "rc"]), budget_usd=5)
    project.run()
    assert "Which encoding?\nAnswer: Latin-1" in project.prompt("plan", "amend", 4)
    assert "Latin-1" in project.prompt("implement", "c")


@pytest.mark.parametrize(("reply", "status"), [("approve", 0), ("reject", 1)])
def test_ask_waits_for_a_person_while_other_prs_go_on(project, reply, status):
    project.settings(amend="ask")
    plan_with_todo(project, pr("a", covers=["ra"]), pr("b", covers=["rb"], criteria=TYPO))
    project.answers("plan", "amend", amendment(proposed("b")))
    before = plan_files(project)
    project.run(expect=3)
    project.run(expect=3)
    [item] = project.inbox()
    assert "+- Test command: `test -f b.txt`" in item["evidence"]
    assert project.merged() == ["a"] and plan_files(project) == before

    project.cli(reply, item["id"], "--note", "My words")
    project.run(expect=status)

    assert len(project.calls("plan")) == 1 and not project.inbox()
    assert (plan_files(project) == before) == (reply == "reject")
    assert ("My words" in (project.record("b")["error"] or "")) == (reply == "reject")


def test_an_amendment_that_is_needed_no_more_leaves_the_inbox(project):
    project.settings(amend="ask")
    plan_with_todo(project, pr("b", covers=["rb"], criteria=TYPO))
    project.answers("plan", "amend", amendment(proposed("b")))
    project.run(expect=3)
    project.cli("skip", PLAN, "b")
    assert not project.inbox()
    project.run(expect=1)


def test_a_pr_that_is_closed_meanwhile_is_never_amended_back(tmp_path):
    with hosted("github", tmp_path) as project:
        project.without_gates()
        project.settings(review={"enabled": True, "max_rounds": 1})
        plan_with_todo(project, pr("b", covers=["rb"]))
        project.agent("review", "finding major 'Wrong'")
        project.answers("plan", "amend", amendment(proposed("b2", covers=["rb"]), drop=["b"]))
        project.agent("vet", "reach here; await go; usual")
        run = project.start("run", PLAN)
        project.reached("here")
        project.host.close_pull(1)
        project.release("go")
        assert "was closed without merging" in project.finish(run, expect=1).stdout
        assert not project.state()["amendments"]


def test_an_edit_made_while_an_amendment_waits_is_not_overwritten(project):
    project.settings(amend="ask")
    plan_with_todo(project, pr("b", covers=["rb"], criteria=TYPO))
    project.answers("plan", "amend", amendment(proposed("b")))
    project.run(expect=3)
    project.cli("approve", project.inbox()[0]["id"])
    plan_with_todo(project, pr("b", covers=["rb"], criteria=["Test command: `ls ./b.txt`"]))
    project.run()
    assert "ls ./b.txt" in plan_files(project)["b.md"]
    assert [made["by"] for made in project.state()["amendments"]] == ["edit"]


@pytest.mark.parametrize(
    "answer",
    [
        amendment(proposed("b"), proposed("a", covers=["ra"])),
        amendment(proposed("b"), proposed("a2", covers=["ra"])),
        amendment(proposed("b"), proposed("a2", covers=["ra"]), drop=["a"]),
    ],
    ids=["rewritten", "under another id", "dropped and added"],
)
def test_a_pr_that_a_person_skipped_is_never_amended_back(project, answer):
    plan_with_todo(project, pr("a", covers=["ra"]), pr("b", covers=["rb"], criteria=TYPO))
    project.answers("plan", "amend", answer)
    project.cli("skip", PLAN, "a")
    project.run(expect=1)
    assert project.merged() == [] and "a person has stopped" in project.record("b")["error"]


def test_the_owners_words_follow_the_work_to_another_pr(project):
    plan_with_todo(project, pr("b", covers=["rb"], criteria=TYPO))
    other = proposed("c", covers=["rb"], files=["b.txt", "c.txt"])
    project.answers("plan", "amend", amendment(other, drop=["b"]))
    project.agent("implement", "touch b.txt c.txt", task="c")
    project.cli("retry", PLAN, "b", "--note", "Use tabs")

    report = project.run().stdout

    assert "Use tabs" in project.prompt("implement", "c")
    assert "Use tabs" in project.prompt("judge", "acceptance")
    command = report.partition("its work: git ")[2].splitlines()[0]
    assert "+b" in project.repo.git(*command.split())


def test_dropping_a_pr_whose_question_is_open_needs_a_person(project):
    plan_with_todo(project, pr("a", covers=["rb"]), pr("b", covers=["rb"], criteria=TYPO))
    project.answers("implement", "a", {"question": "May I delete the table?"})
    project.agent(
        "implement",
        f"until grep -q 'May I' {project.path}/{PLAN}/state.json; do sleep 0.02; done; usual",
        "b",
    )
    project.answers("plan", "amend", amendment(proposed("b"), drop=["a"]))
    assert "a is dropped, and its agent had asked: May I delete" in project.run(expect=3).stdout


@pytest.mark.parametrize(
    ("path", "status"),
    [("Makefile", 0), ("**/*.py", 0), ("db/", 3), (TODO, 3), (f"{PLAN}/a.md", 3)],
)
def test_only_a_path_that_lifts_a_guard_needs_a_person(project, path, status):
    project.repo.commit({"Makefile": ""})
    project.settings(protected=["**/migrations/**"])
    project.plan(pr("a"), source_todo=TODO)
    project.answers("plan", "amend", adding("c", files=["c.txt", path]))
    project.cli("amend", PLAN, "Add c", "--yes", expect=status)


def test_a_rejected_pr_does_not_go_to_the_planner(project):
    plan_with_todo(project, pr("a", covers=["ra"]), merge="manual")
    project.run(expect=3)
    project.cli("reject", project.inbox()[0]["id"])
    project.run(expect=1)
    assert not project.calls("plan") and not project.calls("judge")


def test_an_amendment_outlasts_a_reset_of_the_checkout(project):
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    project.repo.git("add", "-A")
    project.repo.git("commit", "-m", "Plan")
    project.answers("plan", "amend", adding("c", "rc"))
    project.agent("implement", "exit 77", task="c")
    project.run(expect=3)
    amended = plan_files(project)

    project.repo.git("reset", "--hard")
    project.repo.git("clean", "-fd")
    project.agent("implement", "usual", task="c")

    assert "which is no edit" in project.run().stderr
    assert project.merged() == ["a", "c"] and plan_files(project) == amended
    assert len(project.state()["amendments"]) == 1


def test_amend_shows_the_change_and_applies_it_only_when_told(project):
    project.plan(pr("a"))
    project.answers("plan", "amend", adding("c"))
    before = plan_files(project)

    assert "+# Add c" in project.cli("amend", PLAN, "Add c too", expect=3).stdout
    assert plan_files(project) == before and "Add c too" in project.prompt("plan", "amend")

    assert "Resume with" in project.cli("amend", PLAN, "Add c too", "--yes").stdout
    project.run()
    assert sorted(project.merged()) == ["a", "c"]
    assert [(made["by"], made["cause"]) for made in project.state()["amendments"]] == [
        ("request", "Add c too")
    ]
    assert spending(project)["plans"][0]["unpriced_jobs"] == len(project.calls())


def test_amend_reaches_a_running_plan(project):
    plan_with_todo(project, pr("a", covers=["ra"]), pr("b"))
    project.agent("implement", "usual; reach $AUTOPILOT_TASK; await go")
    project.answers("plan", "amend", amendment(proposed("c"), drop=["b"]))
    run = project.start("run", PLAN)
    project.reached("a")
    project.reached("b")

    project.cli("amend", PLAN, "c, not b", "--yes")
    wait_for(lambda: project.record("b").get("dropped"))
    project.release("go")

    project.finish(run)
    assert sorted(project.merged()) == ["a", "c"]
    assert "c, not b" in project.prompt("judge", "acceptance")


def test_amend_yes_changes_no_requirement_unseen(project):
    plan_with_todo(project)
    project.answers("plan", "amend", amendment(drop=["b"], requirements=[requirement("ra")]))
    before = plan_files(project)
    said = project.cli("amend", PLAN, "Leave out b", "--yes", expect=3).stdout
    assert "the requirement rb is changed or dropped" in said and plan_files(project) == before
