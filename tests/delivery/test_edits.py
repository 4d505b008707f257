"""A person edits plan.yaml or a spec while the plan runs."""

import shlex
import sys

import pytest

from tests.support.delivery import add_to_spec, commit, lose_the_state_folder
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
    add_to_spec(project, "a", "Say hello in it.")
    b = project.path / PLAN / "b.md"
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
    commit(project)
    git("branch", "older")
    git("switch", "-c", "other")
    project.plan(pr("a", criteria=NEW))
    commit(project)
    git("switch", "main")
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    run = started(project, "a")

    act(git)
    project.release("go")

    project.finish(run)
    assert project.merged() == ["a", "b"] and len(project.calls("implement", "a")) == 1


def test_typing_the_committed_text_back_is_an_edit(project):
    project.plan(pr("a"))
    commit(project)
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    run = started(project, "a")
    project.plan(pr("a"))
    project.release("go")
    project.finish(run)
    assert project.merged() == ["a"]


def test_saving_the_file_after_git_has_reset_it_is_an_edit(project):
    project.plan(pr("a"))
    commit(project)
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    run = started(project, "a")
    project.repo.git("checkout", "--", ".")
    wait_for(lambda: "That is no edit" in run.log.with_suffix(".out").read_text())
    project.plan(pr("a"))
    project.release("go")
    project.finish(run)
    assert project.merged() == ["a"]


def test_a_committed_state_file_does_not_make_it_another_branchs_plan(project):
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    commit(project)
    run = started(project, "a")
    project.repo.git("switch", "-c", "mine")
    commit(project)
    project.plan(pr("a"))
    project.release("go")
    project.finish(run)
    assert project.merged() == ["a"]


def test_a_rejection_that_no_run_has_read_outlasts_an_edit(project):
    project.plan(pr("a"))
    project.release("go")
    project.run("--no-merge", expect=3)
    project.cli("reject", project.inbox()[0]["id"], "--note", "Not this week")
    add_to_spec(project, "a", "Say hello.")
    project.run(expect=1)
    assert project.merged() == [] and "Not this week" in project.record("a")["error"]


def test_a_skip_outlasts_the_pr_being_taken_out_and_put_back(project):
    project.plan(pr("a"), pr("b"))
    project.release("go")
    project.cli("skip", PLAN, "b")
    project.plan(pr("a"))
    project.run()
    project.plan(pr("a"), pr("b"))
    project.run(expect=1)
    assert project.merged() == ["a"]


def test_a_changed_spec_is_noticed_without_the_runs_own_copy(project):
    project.plan(pr("a"))
    project.release("go")
    project.run("--no-merge", expect=3)
    lose_the_state_folder(project)
    add_to_spec(project, "a", "Say hello.")
    project.run()
    assert "Say hello." in project.prompt("repair", "a")


def test_the_child_of_a_dropped_pr_leaves_its_stack(project):
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.release("go")
    project.run("--stack", "--no-merge", expect=3)
    project.plan(pr("b"))
    project.run("--stack")
    assert project.merged() == ["b"] and "a.txt" not in project.repo.files("main")


def test_a_pr_that_is_added_during_the_last_hook_is_built(project):
    project.plan(pr("a"), pr("b"))
    (project.path / PLAN / "plan.yaml").rename(project.path / "with-b")
    project.plan(pr("a"))
    project.settings(hooks={"after_complete": [{"run": f"cp with-b {PLAN}/plan.yaml"}]})
    project.release("go")
    project.run()
    assert project.merged() == ["a", "b"]


def test_the_runs_output_may_go_into_the_plan_folder(project):
    project.plan(pr("a"))
    project.release("go")
    line = f"exec {shlex.quote(sys.executable)} -m autopilot run {PLAN} > {PLAN}/run.log"
    project.finish(project.start_program(["bash", "-c", line]))
    assert (project.path / PLAN / "run.log").read_text().count("a merge\n") == 1
