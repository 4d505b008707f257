"""A folder of todos as the target of a schedule, with a scripted planner."""

import json

import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.runs.inbox import Inbox
from autopilot.storage.state_paths import RepoStateDir
from tests.support.night import make_due, outcomes, runs_of
from tests.support.proposals import plans, proposal, proposed

pytestmark = pytest.mark.slow

FOLDER = "todos/backlog"


def todo(title):
    return f"---\nautopilot: true\n---\n# {title}\n"


def planner(project, *answers):
    for number, answer in enumerate(answers, 1):
        (project.desk / f"answer-{number}").write_text(json.dumps(answer))
    project.agent("plan", "reach planning; await go; cp $DESK/answer-$N $AUTOPILOT_RESULT")


def test_todos_that_opt_in_are_planned_once_each_and_no_more_than_max_at_a_time(project):
    files = {"1-idle.md": todo("Idle"), "2-vague.md": todo("Vague"), "0-mine.md": "# Mine\n"}
    project.repo.commit({f"{FOLDER}/{name}": text for name, text in files.items()})
    planner(
        project,
        proposal(summary="It is there already."),
        proposal(questions=["Which format?"]),
        proposal(proposed("a")),
        proposal(),
    )
    project.release("go")
    added = add_schedule(RepoStateDir(project.path), FOLDER, cron="@yearly", max=1)
    assert "2 todos there" in added.notes[0]
    inbox = Inbox(RepoStateDir(project.path))

    def due_time(expect=0):
        make_due(added.schedule.id)
        project.cli("tick", expect=expect)
        return len(project.calls("plan"))

    assert due_time() == 1
    assert "Idle" in project.prompt("plan", "", 1)
    assert inbox.items() == plans(project.repo) == []

    assert due_time(expect=3) == 2
    assert outcomes() == ["parked"]
    (item,) = inbox.waiting()
    assert (item.target, item.question.splitlines()[0]) == (f"{FOLDER}/2-vague.md", "Which format?")

    inbox.answer(item.id, approved=True, note="CSV, please")
    project.cli("tick")  # an answer need not wait for a due time
    assert "CSV, please" in project.prompt("plan", "", 3)
    assert project.merged() == ["a"]
    assert (project.path / "todos/done/2-vague.md").exists()
    assert outcomes() == ["done"]

    assert due_time() == 3
    project.repo.write({f"{FOLDER}/1-idle.md": todo("Idle no more")})
    assert due_time() == 4
    assert "Idle no more" in project.prompt("plan", "", 4)


def test_a_kill_while_planning_still_brings_one_plan(project):
    project.repo.commit({f"{FOLDER}/export.md": todo("Export")})
    planner(project, proposal(proposed("a")), proposal(proposed("a")))
    make_due(add_schedule(RepoStateDir(project.path), FOLDER, at="in 1h").schedule.id)
    tick = project.start("tick")
    project.reached("planning")

    (planning,) = runs_of(FOLDER)
    planning.kill()
    project.release("go")

    project.finish(tick)
    assert len(plans(project.repo)) == 1
    assert project.merged() == ["a"]
