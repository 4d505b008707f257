"""The real daemon and the real `tick`, with a scripted agent."""

import os
import signal
from datetime import UTC, datetime, timedelta

import pytest

from autopilot.actions.schedules import add_schedule, list_schedules
from autopilot.runs.inbox import Inbox
from autopilot.scheduler.locks import is_scheduler_running
from autopilot.storage.state_paths import RepoStateDir
from tests.support.night import make_due, outcomes, runs_of, said
from tests.support.project import PLAN, Project, pr
from tests.support.repo import Repo
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

LEGAL = [{"id": "legal", "type": "human", "prompt": "Is the wording approved?"}]


def test_one_daemon_serves_two_repositories_and_an_approval_merges_by_itself(project, tmp_path):
    other = Project(Repo.create(tmp_path / "other"), tmp_path / "other-desk", vetting=False)
    other.plan(pr("b"))
    project.plan(pr("a", verification=LEGAL))
    daemon = project.start("daemon", cwd="/")
    wait_for(is_scheduler_running)
    assert "daemon is already running" in project.cli("daemon", expect=4).stderr

    add_schedule(RepoStateDir(project.path), PLAN, at="in 0.1s")
    add_schedule(RepoStateDir(other.path), PLAN, at="in 3s")  # for which only the timer can wake it
    wait_for(lambda: sorted(outcomes()) == ["done", "parked"])
    assert (project.merged(), other.merged()) == ([], ["b"])

    (item,) = Inbox(RepoStateDir(project.path)).waiting()
    project.cli("approve", item.id)
    wait_for(lambda: outcomes() == ["done", "done"])
    assert project.merged() == ["a"]
    assert project.calls("implement") == [("implement", "a")]
    assert list_schedules() == []
    daemon.terminate()
    assert f"Started {PLAN} in {project.path}: answered" in project.finish(daemon).stdout


def test_sleeping_through_three_due_times_brings_one_run_and_shows_the_misses(project):
    project.plan(pr("a"))
    hour = (datetime.now(UTC).hour + 12) % 24
    schedule = add_schedule(RepoStateDir(project.path), PLAN, cron=f"0 {hour} * * *").schedule
    daemon = project.start("daemon")
    wait_for(is_scheduler_running)

    daemon.send_signal(signal.SIGSTOP)
    make_due(schedule.id, schedule.next_run - timedelta(days=3))
    daemon.send_signal(signal.SIGCONT)

    wait_for(lambda: outcomes() == ["done"])
    assert project.merged() == ["a"]
    assert list_schedules()[0].next_run == schedule.next_run
    assert "late (3 due times missed): done" in project.cli("schedule", "list").stdout
    (start,) = [line for line in said(daemon) if "Started" in line]
    assert start.endswith("late (3 due times missed)")


def test_the_agent_outlives_daemon_and_run_and_is_never_doubled(project):
    project.plan(pr("a"))
    project.agent("implement", "reach working; await go; usual")
    make_due(add_schedule(RepoStateDir(project.path), PLAN, at="in 1h").schedule.id)
    first = project.start("daemon")
    project.reached("working")
    (run,) = runs_of(PLAN)

    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    again = add_schedule(RepoStateDir(project.path), PLAN, at="in 1h").schedule
    make_due(again.id)
    assert project.cli("tick").stdout == ""  # the target is taken, so the second one waits
    assert runs_of(PLAN) == [run]
    project.cli("schedule", "remove", again.id)

    second = project.start("daemon")
    run.kill()
    wait_for(lambda: any(line.endswith(": interrupted") for line in said(second)))
    project.release("go")
    wait_for(lambda: outcomes() == ["done"])
    assert project.merged() == ["a"]
    assert project.calls() == [("implement", "a")]


def test_tick_runs_what_is_due_then_what_is_parked_and_keeps_the_machine_awake(project, tmp_path):
    Repo(tmp_path).write({"bin/systemd-inhibit": f'#!/bin/sh\necho "$1" > {tmp_path}/held; cat'})
    project.env["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    project.plan(pr("a", verification=LEGAL))
    make_due(add_schedule(RepoStateDir(project.path), PLAN, at="in 1h").schedule.id)

    assert f"{PLAN} is parked" in project.cli("tick", expect=3).stdout
    assert (tmp_path / "held").read_text() == "--what=sleep\n"

    inbox = Inbox(RepoStateDir(project.path))
    inbox.answer(inbox.waiting()[0].id, approved=True)
    project.cli("tick")
    assert project.merged() == ["a"]
    assert project.cli("tick").stdout == ""  # cron mails whatever is printed


def test_a_plan_that_broke_after_it_was_scheduled_asks_once_and_keeps_its_turn(project):
    project.plan(pr("a"))
    make_due(add_schedule(RepoStateDir(project.path), PLAN, at="in 1h").schedule.id)
    project.repo.write({f"{PLAN}/a.md": None})

    assert "was refused as bad input" in project.cli("tick", expect=2).stdout
    inbox = Inbox(RepoStateDir(project.path))
    (item,) = inbox.waiting()
    assert "a.md" in item.evidence
    assert outcomes() == ["did not start: it was refused as bad input"]

    project.plan(pr("a"))
    inbox.answer(item.id, approved=True)
    project.cli("tick")
    assert project.merged() == ["a"]
    assert inbox.items() == []
