"""`autopilot revert` on the local forge, with a scripted agent."""

import json
import re

import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.storage.state_paths import RepoStateDir
from tests.support.delivery import DONE, is_filed, lose_the_state_folder, plan_with_todo, verdicts
from tests.support.night import make_due
from tests.support.project import PLAN, pr
from tests.support.proposals import TODO, proposal, proposed
from tests.support.terminal import Terminal


def revert(project, *args, expect=0):
    return project.cli("revert", "story", *args, "--yes", expect=expect).stdout


def name_in(printed):
    return re.search(r"revert-[0-9a-f]{8}", printed)[0]


def merge_a_list(project, **settings):
    """PR a adds itself to a line of features, and a person then adds to the same line."""
    project.without_gates()
    project.settings(**settings)
    project.repo.commit({"features": "ON = [core]\n"})
    project.plan(pr("a", files=["a.txt", "features"]))
    project.agent("implement", "usual; echo 'ON = [core, alpha]' > features")
    project.run()
    project.repo.write({"features": "ON = [core, alpha, later]\n"})
    project.repo.git("commit", "-m", "Add a later feature", "features")


@pytest.mark.slow
def test_a_pr_goes_with_its_dependant_and_retry_delivers_the_todo_again(project):
    project.settings(verify="test ! -e broken")
    project.repo.commit({".github/workflows/ci.yml": "on: push\n"})
    files = ["a.txt", "tests/test_a.py", ".github/workflows/ci.yml"]
    plan_with_todo(
        project,
        pr("a", covers=["ra"], files=files),
        pr("b", covers=["rb"], depends_on=["a"]),
        pr("c", covers=["rc"]),
    )
    todo = b"# Export\r\n\r\nWrite the files, with no line ending"
    (project.path / TODO).write_bytes(todo)
    edits = "mkdir tests; echo pass > tests/test_a.py; echo 'jobs: {}' >> .github/workflows/ci.yml"
    project.agent("implement", f"usual; {edits}", task="a")
    project.run()
    calls, tip = project.calls(), project.repo.tip()

    shown = project.cli("revert", "story", "a", expect=3).stdout
    assert "it depends on a" in shown and "tests/test_a.py" in shown and "--yes" in shown
    assert "c.txt" not in shown and project.repo.tip() == tip and is_filed(project)

    printed = revert(project, "a")
    assert project.calls() == calls
    assert project.repo.git("rev-list", "--count", f"{tip}..main") == "1"
    assert not {"a.txt", "b.txt", "tests/test_a.py"} & set(project.repo.files())
    assert project.repo.read(".github/workflows/ci.yml") == "on: push"
    assert project.repo.read("c.txt") == "c"
    assert "blocked, 1 of 3 merged, 2 reverted, 0 of 3 requirements met" in printed
    state = json.loads(project.cli("status", "story", "--json").stdout)
    assert state["prs"]["a"]["reverted"]["revert_commit"] == project.repo.tip()
    assert project.statuses() == {"a": "skipped", "b": "skipped", "c": "merged"}
    assert not is_filed(project) and (project.path / TODO).read_bytes() == todo

    assert "reverted already" in revert(project, "a")
    project.run(expect=1)
    assert project.calls() == calls and project.inbox() == []

    project.cli("retry", "story", "--note", "Keep it smaller", "--run")
    assert "Keep it smaller" in project.prompt("implement", "a", 2)
    assert project.merged()[3:] == ["revert", "a", "b"]
    assert set(verdicts(project).values()) == {"met"} and is_filed(project)
    assert (project.path / DONE).read_text().count("## Pull requests") == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["merge", "rebase"])
def test_every_commit_of_a_whole_plan_goes_and_other_work_stays(project, method):
    project.without_gates()
    project.settings(merge={"method": method})
    project.plan(pr("a", criteria=["Test command: `test -f fixed`"]), pr("b", depends_on=["a"]))
    project.agent("repair", "echo yes > fixed")
    before = set(project.repo.files())
    project.run()
    project.repo.write({"mine.txt": "mine"})
    project.repo.git("add", "mine.txt")
    project.repo.git("commit", "-m", "Mine")
    revert(project)
    assert set(project.repo.files()) == before | {"mine.txt"}


@pytest.mark.slow
def test_an_agent_settles_a_conflict_and_repairs_what_verify_finds(project):
    merge_a_list(project)
    project.settings(verify="test -e a.txt || test -e adapted", review={"enabled": True})
    project.agent("repair", "[ $N = 1 ] && echo 'ON = [core, later]' > features || touch adapted")
    printed = revert(project, "a")
    assert "features (conflict, for an agent)" in printed and "Add a later feature" in printed
    assert "Add a later feature" in project.prompt("repair", "revert")
    assert project.repo.read("features") == "ON = [core, later]"
    assert "adapted" in project.repo.files() and "a.txt" not in project.repo.files()
    assert project.calls("review") == [("review", "revert")]


@pytest.mark.slow
def test_a_revert_that_keeps_the_work_or_loses_later_work_waits_for_a_person(project):
    merge_a_list(project)
    tip = project.repo.tip()
    lines = ("ON = [core, alpha, later]", "ON = [core]", "ON = [core, later]")
    cases = "".join(f"{n}) echo '{line}';; " for n, line in enumerate(lines, 1))
    project.agent("repair", f"case $N in {cases} esac > features")
    printed = revert(project, expect=3)
    assert "seems to be still in features" in printed
    again = ("retry", name_in(printed), "revert", "--note", "Look again", "--run")
    assert "later work seems to be lost from features" in project.cli(*again, expect=3).stdout
    assert project.repo.tip() == tip and project.state()["status"] == "done"
    project.cli(*again)
    assert project.record("a")["reverted"]


@pytest.mark.slow
def test_work_that_later_work_has_replaced_costs_one_call_and_a_question(project):
    project.without_gates()
    project.plan(pr("a"))
    project.run()
    project.repo.write({"a.txt": "something else\n"})
    project.repo.git("commit", "-m", "Replace it", "a.txt")
    project.agent("repair", "echo 'something else' > a.txt")
    tip, name = project.repo.tip(), name_in(revert(project, expect=3))
    project.cli("retry", name, "revert", "--note", "Look again", "--run", expect=3)
    assert len(project.calls("repair")) == 2
    [item] = project.inbox()
    project.cli("approve", item["id"])
    project.cli("run", name)
    assert project.repo.tip() == tip and project.record("a")["reverted"]


@pytest.mark.slow
def test_a_running_plan_stops_building_on_a_held_revert_until_it_is_called_off(project):
    project.without_gates()
    project.plan(pr("a"), pr("b", depends_on=["a"]), pr("c"))
    project.agent("implement", "reach b; await go; usual", task="b")
    project.agent("implement", "await c; usual", task="c")
    running = project.start("run", PLAN)
    project.reached("b")
    name = name_in(revert(project, "a", "--no-merge", expect=3))
    assert project.statuses()["b"] == "skipped"
    assert f"A revert of a has not landed yet. See: autopilot status {name}" in (
        project.cli("status", "story").stdout
    )
    project.release("c")
    project.finish(running, expect=1)
    assert "being reverted already" in project.cli("revert", "story", "--yes", expect=2).stderr
    project.cli("skip", name, "revert")
    project.release("go")
    project.cli("resume")
    assert project.merged() == ["a", "c", "b"]


@pytest.mark.slow
def test_work_that_is_gone_already_needs_no_pr_and_ends_the_question(project):
    project.without_gates()
    project.plan(pr("a"))
    project.run()
    project.repo.git("revert", "--no-edit", "HEAD")
    tip = project.repo.tip()
    project.run(expect=3)
    terminal = Terminal(["revert", "story"], project.path)
    terminal.expect("gone from main already")
    terminal.answer("Revert that", "yes")
    terminal.ends(0)
    assert project.repo.tip() == tip and project.inbox() == []
    assert "reverted with no PR" in project.record("a")["error"]


def test_what_has_not_merged_is_refused(project):
    project.plan(pr("a"))
    for args, cause in (([], "no PR of this plan has merged"), (["z"], "has no PR 'z'")):
        assert cause in project.cli("revert", "story", *args, expect=2).stderr


@pytest.mark.slow
def test_with_all_state_lost_a_reverted_plan_is_not_taken_for_done(project):
    project.without_gates()
    project.plan(pr("a"))
    project.run()
    revert(project)
    lose_the_state_folder(project)
    (project.path / PLAN / "state.json").unlink()
    assert "its work is no longer on main" in project.run(expect=3).stdout


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["todos/backlog", "backlog/tasks"], ids=["filed", "stayed"])
def test_a_schedule_does_not_plan_the_reopened_todo_again(project, folder):
    project.without_gates()
    todo = f"{folder}/export.md"
    project.repo.write({todo: "---\nautopilot: true\nid: t-1\nstatus: new\n---\n# Export\n"})
    project.answers("plan", "", proposal(proposed("a")))
    # An edit during the run, so that the schedule does not know the text that comes back.
    project.agent("implement", f"usual; echo 'And soon.' >> {project.path / todo}")
    added = add_schedule(RepoStateDir(project.path), folder, cron="@yearly")
    make_due(added.schedule.id)
    project.cli("tick")
    [plan] = (project.path / "docs/loops").iterdir()
    project.cli("revert", plan.name, "--yes")
    calls = project.calls()
    make_due(added.schedule.id)
    project.cli("tick")
    assert "And soon." in (project.path / todo).read_text() and project.calls() == calls
