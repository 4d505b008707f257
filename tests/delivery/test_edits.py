"""A person edits plan.yaml or a spec while the plan runs."""

import pytest

from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

NEW = ["Test command: `grep -q new a.txt`"]


@pytest.fixture
def project(project):
    project.without_gates()
    project.agent("implement", "usual; reach $AUTOPILOT_TASK; await go")
    return project


def started(project, *ids, flags=()):
    run = project.start("run", PLAN, *flags)
    for id in ids:
        project.reached(id)
    return run


def commit_all(project):
    project.repo.git("add", "-A")
    project.repo.git("commit", "-m", "Plan")


def test_an_edit_adds_changes_and_drops_prs_and_leaves_the_rest_at_work(project):
    project.plan(pr("kept"), pr("a"), pr("stopped"), pr("unstarted", depends_on=["kept"]))
    project.agent(
        "implement", "[ $N = 1 ] || { echo new >> a.txt; exit; }; usual; reach a; await no", "a"
    )
    run = started(project, "kept", "a", "stopped")

    project.plan(pr("kept"), pr("a", criteria=NEW), pr("added", depends_on=["a"]))
    project.release("go")

    project.finish(run)
    assert sorted(project.merged()) == ["a", "added", "kept"]
    assert project.repo.read("a.txt") == "a\nnew"
    assert len(project.calls("implement", "kept")) == 1
    assert "unstarted" not in project.statuses() and project.record("stopped")["dropped"]
    [made] = project.state()["amendments"]
    assert made["by"] == "edit" and made["dropped"] == ["stopped", "unstarted"]


def test_an_edit_at_the_last_moment_still_stops_the_merge(project):
    project.plan(pr("b"))
    without_a = (project.path / PLAN / "plan.yaml").read_text()
    project.repo.write({"without-a": without_a})
    hook = f"grep -q 'id: a' {PLAN}/plan.yaml && cp without-a {PLAN}/plan.yaml; true"
    project.settings(hooks={"before_merge": [{"run": hook}]})
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.release("go")
    project.run()
    assert project.merged() == ["b"]


def test_a_hold_that_is_added_takes_effect(project):
    project.plan(pr("a"))
    run = started(project, "a")
    project.plan(pr("a"), merge="manual")
    project.release("go")
    project.finish(run, expect=3)
    assert project.merged() == []


def test_a_changed_spec_sends_ready_work_back_to_an_agent_and_a_tick_does_not(project):
    project.plan(pr("a", criteria=["It is short"]), pr("b", criteria=["It is short"]))
    project.release("go")
    project.run("--no-merge", expect=3)
    a, b = (project.path / PLAN / f"{id}.md" for id in "ab")
    a.write_text(a.read_text() + "\n## Notes\nSay hello in it.\n")
    b.write_text(b.read_text().replace("[ ]", "[x]"))
    project.agent("repair", "echo hello >> a.txt")

    project.run()

    assert project.calls("repair") == [("repair", "a")]
    assert "+Say hello in it." in project.prompt("repair", "a")
    assert project.repo.read("a.txt") == "a\nhello"


def test_an_invalid_edit_holds_starts_and_merges_until_it_is_fixed(project):
    project.plan(pr("a"), pr("b", files=["a.txt", "b.txt"]))
    run = started(project, "a", flags=["--wait"])
    project.plan(pr("a"), pr("b", depends_on=["nobody"]))
    wait_for(project.inbox)
    project.release("go")
    wait_for(lambda: project.record("a").get("step") == "merge")

    [item] = project.inbox()
    assert "plan.yaml:" in item["question"] and "unknown PR" in item["question"]
    assert project.merged() == [] and not project.calls("implement", "b")

    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.finish(run)
    assert project.merged() == ["a", "b"] and not project.inbox()


def test_a_run_with_an_invalid_edit_ends_needing_a_person(project):
    project.plan(pr("a"))
    run = started(project, "a")
    (project.path / PLAN / "a.md").write_text("")
    project.release("go")
    project.finish(run, expect=3)
    assert project.merged() == [] and "the spec is empty" in project.inbox()[0]["question"]


def test_an_edit_of_merged_work_is_said_to_build_nothing(project):
    project.plan(pr("a"))
    project.release("go")
    project.run()
    project.plan(pr("a", criteria=NEW))
    assert "no agent builds this change" in project.run().stdout


def test_an_edit_does_not_bring_back_what_a_person_skipped(project):
    project.plan(pr("a"), pr("b"))
    run = started(project, "a", "b")
    project.cli("skip", PLAN, "a")
    project.plan(pr("a", criteria=NEW), pr("b"))
    project.release("go")
    assert "a stays skipped until you retry it" in project.finish(run, expect=1).stdout
    assert project.merged() == ["b"]


def test_a_dropped_pr_that_is_put_back_goes_on_from_its_edits(project):
    project.plan(pr("a"), pr("b"))
    project.agent("implement", "[ -e a.txt ] && exit; echo half > a.txt; reach a; await no", "a")
    run = started(project, "a", "b")
    project.plan(pr("b"))
    wait_for(lambda: project.record("a").get("dropped"))
    project.plan(pr("a"), pr("b"))
    project.release("go")
    project.finish(run)
    assert project.repo.read("a.txt") == "half"


def switch_to_an_older_branch(git):
    git("stash")
    git("switch", "older")


def switch_to_a_branch_with_its_own_version(git):
    git("stash")
    git("switch", "other")


NO_EDITS = [
    switch_to_an_older_branch,
    switch_to_a_branch_with_its_own_version,
    lambda git: git("stash", "--include-untracked"),
    lambda git: git("checkout", "--", "."),
    lambda git: git("clean", "-fd", "docs"),
]


@pytest.mark.parametrize("act", NO_EDITS, ids=["older", "other", "stash", "checkout", "clean"])
def test_what_git_does_to_the_files_is_no_edit(project, act):
    git = project.repo.git
    project.plan(pr("a"))
    commit_all(project)
    git("branch", "older")
    git("switch", "-c", "other")
    project.plan(pr("a", criteria=NEW))
    commit_all(project)
    git("switch", "main")
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    run = started(project, "a")

    act(git)
    project.release("go")

    project.finish(run)
    assert project.merged() == ["a", "b"] and len(project.calls("implement", "a")) == 1


def test_typing_the_committed_text_back_is_an_edit(project):
    project.plan(pr("a"))
    commit_all(project)
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    run = started(project, "a")
    project.plan(pr("a"))
    project.release("go")
    project.finish(run)
    assert project.merged() == ["a"]
