"""A run keeps its base, settings and plan, whichever branch the user checks out."""

import json
import shlex

import pytest

from autopilot.storage.state_paths import RepoStateDir
from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.project import PLAN, pr
from tests.support.proposals import proposal, proposed
from tests.support.restarts import interrupt_a_run, run_by_schedule

pytestmark = pytest.mark.slow

ONLY_GOOD_WORK = "! grep -qs bad a.txt"


@pytest.fixture
def project(project):
    project.without_gates()
    project.plan(pr("a"))
    return project


def commit_all(project):
    project.repo.git("add", "--all")
    project.repo.git("commit", "--message", "More")


def switch(project, branch):
    return lambda: project.repo.git("switch", branch)


@pytest.fixture
def older_branch(project):
    """`older` has the plan and the settings, from before main's got `verify`."""
    project.repo.commit({".gitignore": "state.json\n"})
    project.repo.git("add", "--all")
    project.repo.git("commit", "--message", "Set autopilot up")
    project.repo.git("branch", "older")
    project.settings(verify=ONLY_GOOD_WORK)
    project.repo.git("commit", "--all", "--message", "Verify")


@pytest.mark.parametrize(
    "command",
    [["switch", "older"], ["switch", "--detach", "older"], ["rm", "autopilot.yaml"]],
    ids=["an older branch", "a detached head", "no settings file"],
)
def test_a_run_keeps_its_settings_and_base_when_the_checkout_changes(
    project, older_branch, command
):
    interrupt_a_run(project, work="echo bad > a.txt", meanwhile=lambda: project.repo.git(*command))

    project.cli("tick", expect=1)

    assert "a.txt" not in project.repo.files("main") + project.repo.files("older")
    project.agent("repair", "echo good > a.txt")
    assert "keeps its settings" in project.cli("retry", PLAN, "a", "--run").stderr
    assert (project.repo.read("a.txt"), "a.txt" in project.repo.files("older")) == ("good", False)


def test_broken_settings_on_another_branch_do_not_stop_a_run(project, older_branch):
    interrupt_a_run(project, meanwhile=lambda: project.repo.git("switch", "older"))
    project.repo.write({"autopilot.yaml": "verfy: ["})

    project.cli("tick")

    assert project.merged() == ["a"]


def test_an_older_plan_on_another_branch_does_not_lift_its_hold(project, older_branch):
    project.plan(pr("a"), merge="manual")
    project.repo.git("commit", "--all", "--message", "Hold the plan")
    project.run(expect=3)
    project.repo.git("switch", "older")

    for _ in range(2):
        assert "keeps its own copy" in project.run(expect=3).stderr
    assert project.merged() == []


@pytest.mark.parametrize("branch", ["main", "mine"], ids=["the base", "where it began"])
def test_edited_settings_are_taken_up(project, branch):
    project.settings(base="main", merge={"mode": "manual"})
    project.repo.git("switch", "--create", "mine")
    project.run(expect=3)
    project.repo.git("switch", branch)

    project.settings(merge={"mode": "auto"})
    project.cli("tick")

    assert project.merged() == ["a"]


def test_taking_up_edits_is_said(project):
    project.settings(verify=ONLY_GOOD_WORK)
    project.run("--no-merge", expect=3)
    project.settings(verify="true")

    assert "takes up the edits to: verify" in project.run("--no-merge", expect=3).stderr
    assert "takes up" not in project.run("--no-merge", expect=3).stderr


def test_edits_to_an_untracked_plan_count_on_any_branch(project):
    project.run("--no-merge", expect=3)
    project.repo.git("switch", "--create", "mine")
    project.plan(pr("a"), pr("b"))

    project.run()

    assert {"a.txt", "b.txt"} <= set(project.repo.files("main"))


@pytest.mark.parametrize("older", ["true", None], ids=["an older spec", "no spec"])
def test_a_lone_spec_keeps_its_criteria(project, older):
    def spec(command):
        files, criteria = "## Files\n- `pr1.txt`", f"## Acceptance Criteria\n- `{command}` exits 0"
        return {"task.md": f"# A task\n\n{files}\n\n{criteria}\n"}

    if older:
        project.repo.commit(spec(older))
    project.repo.git("branch", "older")
    project.repo.commit(spec("test -f never"))
    project.cli("run", "task.md", expect=1)
    project.repo.git("switch", "older")

    assert "test -f never" in project.cli("retry", "task.md", "pr1", "--run", expect=1).stdout
    assert "pr1.txt" not in project.repo.files("main")


def test_a_damaged_copy_of_the_plan_is_not_blamed_on_the_users(project, older_branch):
    project.plan(pr("a"), name="Renamed on main")
    commit_all(project)
    project.run("--no-merge", expect=3)
    [copy] = RepoStateDir(project.path).run(PLAN).glob("plan/*/plan.yaml")
    copy.write_text("")
    project.repo.git("switch", "older")

    assert f"{copy.parent}: error: the run's own copy" in project.run(expect=2).stderr

    project.repo.git("switch", "main")
    project.run()


def test_a_gate_that_the_other_branch_lacks_holds_the_merge(project, older_branch):
    project.repo.write({FILE: book(task("look", checks=PASSES))})
    project.settings(hooks={"before_merge": [{"trigger": "chore"}]})
    commit_all(project)
    interrupt_a_run(project, meanwhile=switch(project, "older"))

    assert "Switch to main" in project.run(expect=3).stdout
    assert "a.txt" not in project.repo.files("main")

    project.repo.git("switch", "main")
    project.run()
    assert ("task", "look") in project.calls("task")


def test_a_run_whose_base_was_renamed_can_be_cancelled_and_continued(project):
    project.run("--no-merge", expect=3)
    project.repo.git("branch", "--move", "main", "trunk")

    project.cli("cancel", PLAN)
    assert "set `base`" in project.run(expect=2).stderr
    project.settings(base="trunk")
    project.run()

    assert "a.txt" in project.repo.files("trunk")


def test_new_work_in_a_finished_plan_begins_afresh(project):
    project.run()
    project.repo.git("switch", "--create", "next")
    project.plan(pr("a"), pr("b"))
    project.settings(merge={"mode": "manual"})

    project.run(expect=3)
    project.cli("approve", project.inbox()[0]["id"])
    project.run()

    assert "b.txt" in set(project.repo.files("next")) - set(project.repo.files("main"))


@pytest.mark.parametrize("target", [PLAN, FILE, "todos"], ids=["plan", "playbook", "todos"])
def test_a_schedule_keeps_the_base_and_settings_of_the_evening(project, target):
    steps = task("write", checks=PASSES), task("send", "write", executor="custom:create-pr")
    project.repo.write({FILE: book(*steps), "todos/b.md": "---\nautopilot: true\n---\n# Add b\n"})
    project.agent("plan", f"answer {shlex.quote(json.dumps(proposal(proposed('b'))))}")
    commit_all(project)
    project.repo.git("branch", "older")
    project.settings(merge={"mode": "manual"})
    commit_all(project)
    older, main = set(project.repo.files("older")), set(project.repo.files("main"))

    run_by_schedule(project, target, meanwhile=switch(project, "older"))
    assert set(project.repo.files("main")) == main
    project.cli("approve", project.inbox()[0]["id"])
    project.cli("tick")

    assert set(project.repo.files("older")) == older
    assert set(project.repo.files("main")) > main


def test_a_scheduled_plan_starts_from_a_branch_that_lacks_it(project):
    project.repo.git("branch", "older")
    commit_all(project)

    run_by_schedule(project, expect=0, meanwhile=switch(project, "older"))

    assert "a.txt" in project.repo.files("main")


@pytest.mark.parametrize("held", ["settings", "plan"])
@pytest.mark.parametrize("to", [["older"], ["--create", "mine"]], ids=["older", "newer"])
def test_a_schedule_takes_up_what_its_branch_has_committed_since(project, older_branch, held, to):
    def hold_merges_and_switch():
        if held == "plan":
            project.plan(pr("a"), merge="manual")
        else:
            project.settings(merge={"mode": "manual"})
        commit_all(project)
        project.repo.git("switch", *to)

    run_by_schedule(project, meanwhile=hold_merges_and_switch)

    assert "a.txt" not in project.repo.files("main") + project.repo.files(to[-1])
    assert project.repo.git("status", "--short") == ""


def test_a_schedule_takes_up_uncommitted_edits_that_came_along(project, older_branch):
    project.settings(merge={"mode": "manual"})

    run_by_schedule(project, meanwhile=lambda: project.repo.git("switch", "--create", "mine"))

    assert "a.txt" not in project.repo.files("main")


@pytest.mark.parametrize("branch", ["main", "older"])
@pytest.mark.parametrize("target", [PLAN, f"{PLAN}/a.md"], ids=["plan", "spec"])
def test_what_was_deleted_after_it_was_scheduled_is_not_run(project, older_branch, branch, target):
    def delete():
        project.repo.git("rm", "-r", PLAN)
        commit_all(project)
        project.repo.git("switch", branch)

    run_by_schedule(project, target, expect=2, meanwhile=delete)

    assert project.calls("implement") == []


def test_a_schedule_whose_branch_is_gone_begins_where_the_checkout_is(project):
    rename = ("branch", "--move", "main", "trunk")

    run_by_schedule(project, expect=0, meanwhile=lambda: project.repo.git(*rename))

    assert "a.txt" in project.repo.files("trunk")


def test_scheduled_new_work_in_a_finished_plan_gets_the_new_settings(project, older_branch):
    project.run()
    project.plan(pr("a"), pr("b"))
    project.settings(merge={"mode": "manual"})
    commit_all(project)

    run_by_schedule(project, meanwhile=switch(project, "older"))

    assert ("implement", "b") in project.calls("implement")
    assert "b.txt" not in project.repo.files("main")


def test_a_spec_of_a_held_plan_stays_held_on_a_branch_without_the_plan(project):
    project.repo.git("branch", "older")
    project.plan(pr("a"), pr("b"), merge="manual")
    (project.path / PLAN / "b.md").unlink()  # an error in the plan does not lift its hold either
    commit_all(project)
    project.cli("run", f"{PLAN}/a.md", expect=3)
    project.repo.git("switch", "older")

    project.cli("tick", expect=3)

    assert "pr1.txt" not in project.repo.files("main")


def test_a_schedule_added_on_a_detached_head_warns(project):
    project.repo.git("switch", "--detach")

    assert "HEAD is detached" in project.cli("schedule", "add", PLAN, "--at", "in 1h").stderr
