"""A damaged file of the scheduler's is named, and stops no other work."""

import json

import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.runs.inbox import Inbox
from autopilot.scheduler.schedules import schedule_file
from autopilot.storage.state_paths import RepoStateDir
from tests.support.night import make_due, outcomes, said
from tests.support.project import PLAN, pr
from tests.support.proposals import plans, proposal, proposed
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

FOLDER = "todos/backlog"


@pytest.fixture
def project(project):
    project.plan(pr("a"))
    project.home = RepoStateDir(project.path)
    return project


def schedule_now(project, target=PLAN):
    schedule = add_schedule(project.home, target, at="in 1h").schedule
    make_due(schedule.id)
    return schedule


@pytest.mark.parametrize("content", [b"", b"/tm", b"\xff\0", b"/" + b"x" * 300], ids=len)
def test_a_repositorys_damaged_entry_is_named_and_the_others_run(project, tmp_path, content):
    (other := RepoStateDir(tmp_path)).create()
    schedule_now(project)
    (other.folder / "checkout").write_bytes(content)

    assert f"{other.folder}/checkout: warning: this file is damaged" in project.cli("tick").stderr
    assert project.merged() == ["a"]


def test_a_schedule_that_cannot_be_opened_is_named_and_the_others_run(project):
    schedule_now(project)
    schedule_file("bad").mkdir()

    assert f"{schedule_file('bad')}: warning" in project.cli("tick").stdout
    assert project.merged() == ["a"]


@pytest.mark.parametrize("edit", [("{", "["), ('"failures": 0', '"failures": -99')], ids=str)
def test_a_run_whose_launch_record_is_damaged_is_not_doubled_and_is_seen_to_end(project, edit):
    project.agent("implement", "reach working; await go; usual")
    schedule_now(project)
    daemon = project.start("daemon")
    project.reached("working")
    (file,) = project.home.folder.glob("launches/*.json")
    file.with_suffix(".new").write_text(file.read_text().replace(*edit))
    file.with_suffix(".new").replace(file)

    wait_for(lambda: f"{file}: warning" in daemon.log.with_suffix(".err").read_text())
    project.release("go")

    wait_for(lambda: outcomes() == ["done"])
    assert project.merged() == ["a"]
    assert sum("Started" in line for line in said(daemon)) == 1


@pytest.fixture
def todo(project):
    """Its planner proposes one PR."""
    project.repo.commit({f"{FOLDER}/export.md": "---\nautopilot: true\n---\n# Export\n"})
    (project.desk / "proposal").write_text(json.dumps(proposal(proposed("b"))))
    (project.desk / "question").write_text(json.dumps(proposal(questions=["Which format?"])))
    project.agent("plan", "cp $DESK/proposal $AUTOPILOT_RESULT")


def test_an_answer_about_a_todo_is_used_though_its_launch_record_is_lost(project, todo):
    project.agent("plan", "cp $DESK/question $AUTOPILOT_RESULT")
    schedule_now(project, FOLDER)
    project.cli("tick", expect=3)
    next(project.home.folder.glob("launches/*.json")).write_text("")
    project.agent("plan", "cp $DESK/proposal $AUTOPILOT_RESULT")
    Inbox(project.home).answer(project.inbox()[0]["id"], approved=True)

    assert "this file is damaged" in project.cli("tick").stderr
    assert project.merged() == ["b"]


def test_a_todo_whose_record_is_damaged_gets_no_second_plan(project, todo):
    project.settings(merge={"mode": "manual"})
    schedule_now(project, FOLDER)
    project.cli("tick", expect=3)
    before, (file,) = plans(project.repo), project.home.run(FOLDER).glob("todos/*.json")
    file.write_text("")

    assert f"{file}: warning" in project.cli("schedule", "todos", FOLDER, "--due", "now").stderr
    assert plans(project.repo) == before
