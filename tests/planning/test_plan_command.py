"""`autopilot plan` without a terminal, with a scripted planner."""

import json
import signal
from datetime import UTC, date, datetime

import psutil
import pytest

from autopilot.cli import plan_wizard
from autopilot.storage.state_paths import user_folder
from tests.support.proposals import TODO, plans, proposal, proposed
from tests.support.waiting import wait_for

KEY = f"{date.today()}_export"


def test_a_todo_goes_through_a_plan_to_the_base(project, planner):
    planner(proposal(proposed("a"), proposed("b", files=["a.txt", "b.txt"])))

    out = project.cli("plan", TODO, "--yes", "--now", "--note", "Keep it small").stdout

    assert "b now waits for a, because they overlap on a.txt" in out
    assert "Wave 2" in out and "Vetting: no findings" in out
    assert "Write the files." in project.prompt("plan", "")
    assert "Keep it small" in project.prompt("plan", "")
    assert project.calls()[:3] == [("plan", ""), ("vet", ""), ("vet", "a")]
    assert project.merged() == ["a", "b"]
    assert plans(project.repo) == [KEY]
    assert (project.path / "todos/done/export.md").exists()


def test_the_planner_is_shown_how_commits_are_titled(project, cli, planner):
    project.repo.commit({".commitlintrc.yml": "extends: [house-rules]"}, "build: lint messages")
    planner(proposal(proposed("a")))

    cli("plan", TODO, "--yes")

    prompt = project.prompt("plan", "")
    assert "build: lint messages" in prompt and "extends: [house-rules]" in prompt


def test_without_a_terminal_or_yes_the_proposal_is_only_shown(project, cli, planner):
    planner(proposal(proposed("a"), summary="Adds \x1b[2Jone file."))

    out = cli("plan", TODO, expect=3).stdout

    assert "Adds one file." in out and f"autopilot/{KEY}/a-file" in out and "--yes" in out
    assert plans(project.repo) == []


@pytest.mark.parametrize(
    ("answer", "status", "said"),
    [
        (proposal(proposed("a"), questions=["CSV or TSV?"]), 3, "1. CSV or TSV?"),
        (proposal(), 0, "nothing to do"),
        (proposal(proposed("a", criteria=["It works"])), 2, "too vague"),
        ({"hello": "there"}, 1, "gave up after 3 attempts"),
    ],
)
def test_what_is_not_a_plan_is_not_written(project, cli, planner, answer, status, said):
    planner(answer)

    ran = cli("plan", TODO, "--yes", "--now", expect=status)

    assert said in ran.stdout + ran.stderr
    assert not (project.path / "docs").exists()


def test_a_blocker_that_stands_is_left_to_a_person(project, cli, planner):
    planner(proposal(proposed("a")))
    project.agent("vet", "finding blocker 'No such API'")

    assert "No such API" in cli("plan", TODO, "--yes", expect=3).stderr
    assert [role for role, _ in project.calls()] == ["plan", "vet", "plan", "vet"]
    assert plans(project.repo) == []


@pytest.mark.parametrize("command", ["plan", "design"])
def test_every_error_in_the_input_is_reported_before_any_agent_runs(project, cli, command):
    project.settings(max_parallel=0)

    err = cli(command, "missing.md", "--yes", "--at", "2001-01-01T02:00", expect=2).stderr

    assert "in the past" in err and "max_parallel" in err
    assert ("missing.md" in err) == (command == "plan")
    assert project.calls() == []


def test_a_plan_is_never_written_unvetted_with_nobody_to_ask(project, cli, planner):
    planner(proposal(proposed("a"), cost_usd=0.25))
    project.agent("vet", "echo 'Looks good to me'")

    assert "planning cost $0.25 + unknown" in cli("plan", TODO, "--yes", expect=1).stderr
    assert plans(project.repo) == []


def test_planning_a_todo_again_warns_and_keeps_the_first_plan(project, cli, planner):
    project.without_gates()
    planner(proposal(proposed("a")))

    assert "warning" not in cli("plan", TODO, "--yes").stderr
    assert f"an unfinished plan, docs/loops/{KEY}" in cli("plan", TODO, "--yes").stderr
    assert plans(project.repo) == [KEY, f"{KEY}-2"]


def test_a_time_that_comes_while_planning_is_due_at_once(project, cli, planner, monkeypatch):
    project.without_gates()
    planner(proposal(proposed("a")))
    monkeypatch.setattr(plan_wizard, "_read_time", lambda _: datetime(2001, 1, 1, tzinfo=UTC))

    out = cli("plan", TODO, "--yes", "--at", "in 1s").stdout

    assert "due at once" in out and "Scheduled" in out


def test_a_plan_can_be_scheduled(project, cli, planner):
    planner(proposal(proposed("a")))

    cli("plan", TODO, "--yes", "--at", "2099-01-02T03:00", "--prs", "1")

    [schedule] = json.loads(cli("schedule", "list", "--json").stdout)
    assert schedule["next_run"] == "2099-01-02T03:00:00+00:00"
    assert schedule["target"] == f"docs/loops/{KEY}"
    assert project.merged() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_planner(project, planner, number):
    project.agent("plan", 'echo $$ > "$DESK/pid"; reach planning; await never')
    process = project.start("plan", TODO, "--yes")
    project.reached("planning")

    process.send_signal(number)

    assert "Nothing was written" in project.finish(process, expect=130).stdout
    assert not psutil.pid_exists(int((project.desk / "pid").read_text()))
    assert project.repo.worktrees() == []


def test_clean_removes_what_a_killed_planner_left_once_its_agent_has_ended(project, cli, planner):
    def left():
        return list(user_folder().glob("repos/*/*/scratch-*"))

    project.agent("plan", "reach planning; await end")
    process = project.start("plan", TODO, "--yes")
    project.reached("planning")
    cli("clean")
    process.kill()
    process.wait()
    cli("clean")
    assert len(left()) == 2

    project.release("end")
    wait_for(lambda: "1 killed command" in cli("clean").stdout)
    assert left() == []
