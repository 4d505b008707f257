"""`schedule add --no-merge --stack --until`, and what the runs that it starts are given."""

import json
import os
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from autopilot.actions.schedules import add_schedule, list_schedules
from autopilot.core.problems import BadInput
from autopilot.playbooks.identity import playbook_runs
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.runs.run_spec import RUN_FILE, RunOptions
from autopilot.scheduler.schedules import Schedule, save_schedule, schedule_file
from autopilot.scheduler.time_parsing import parse_deadline
from autopilot.storage.state_paths import RepoStateDir
from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.night import make_due, outcomes
from tests.support.project import PLAN, pr
from tests.support.proposals import proposal, proposed

pytestmark = pytest.mark.slow

FOLDER = "todos/backlog"
HOUR = 3600


@pytest.fixture
def project(project):
    """With a plan, a playbook and a folder of todos, each of which would merge a file."""
    project.plan(pr("a"))
    steps = task("write", checks=PASSES), task("send", "write", executor="custom:create-pr")
    project.repo.write({FILE: book(*steps)})
    project.repo.commit({f"{FOLDER}/export.md": "---\nautopilot: true\n---\n# Export\n"})
    (project.desk / "proposal").write_text(json.dumps(proposal(proposed("b"))))
    project.agent("plan", "cp $DESK/proposal $AUTOPILOT_RESULT")
    project.home = RepoStateDir(project.path)
    return project


def started_run(project):
    (run,) = (run for run in (*plan_runs(project.home), *playbook_runs(project.home)) if run.spec())
    return run


def merged_files(project):
    return {"a.txt", "b.txt", "write.txt"} & set(project.repo.files())


def ago(**amount):
    return datetime.now(UTC) - timedelta(**amount)


@pytest.mark.parametrize(
    ("target", "switches"),
    [
        (PLAN, ["--stack", "--no-merge"]),
        (FILE, ["--no-merge"]),
        (FOLDER, ["--stack", "--no-merge"]),
    ],
    ids=["a plan", "a playbook", "todos"],
)
def test_a_scheduled_run_gets_the_options_and_merges_nothing(project, target, switches):
    added = project.cli("schedule", "add", target, "--cron", "@yearly", "--until", "5h", *switches)
    assert "Each PR waits for you" in added.stdout
    assert " ".join([*switches, "--until=5h"]) in project.cli("schedule", "list").stdout
    make_due(list_schedules()[0].id, due := ago(hours=1))

    project.cli("tick", expect=3)

    spec = started_run(project).spec()
    assert (spec.ending, spec.options.switches) == ("parked", switches)
    assert spec.options.until == due.timestamp() + 5 * HOUR  # a late start does not move it
    assert merged_files(project) == set()


@pytest.mark.parametrize("target", [PLAN, FILE, FOLDER], ids=["a plan", "a playbook", "todos"])
def test_a_start_after_the_deadline_calls_no_agent_and_the_next_due_time_does(project, target):
    schedule = add_schedule(project.home, target, cron="@yearly", until="5h").schedule
    make_due(schedule.id, ago(hours=6))

    project.cli("tick", expect=None)
    assert project.calls() == []
    assert outcomes() == ["done" if target == FOLDER else "cancelled"]
    assert project.cli("tick").stdout == ""

    make_due(schedule.id)
    project.cli("tick")
    assert len(merged_files(project)) == 1
    assert outcomes() == ["done"]


@pytest.mark.parametrize(("stopped_by", "merged"), [("--until", ["b"]), ("cancel", [])])
def test_a_todos_plan_resumes_at_the_next_due_time_unless_cancelled(project, stopped_by, merged):
    schedule = add_schedule(project.home, FOLDER, cron="@yearly", until="5h").schedule
    project.agent("implement", "reach working; await never")
    make_due(schedule.id)
    tick = project.start("tick")
    project.reached("working")
    run = started_run(project)
    project.cli("cancel", run.name)
    project.finish(tick, expect=None)
    spec = run.spec()
    spec.options.until = deadline = time.time() - HOUR
    run.save(spec)
    stopped_at = deadline + (1 if stopped_by == "--until" else -60)
    os.utime(run.folder / RUN_FILE, (stopped_at, stopped_at))

    project.agent("implement", "usual")
    make_due(schedule.id)
    project.cli("tick")

    assert (project.merged(), len(project.calls("plan"))) == (merged, 1)


def test_a_todo_that_asked_keeps_its_hold_when_another_schedule_plans_it(project):
    (project.desk / "question").write_text(json.dumps(proposal(questions=["Which format?"])))
    project.agent("plan", "cp $DESK/question $AUTOPILOT_RESULT")
    held = add_schedule(project.home, FOLDER, at="in 1h", no_merge=True).schedule
    make_due(held.id)
    project.cli("tick", expect=3)
    project.cli("schedule", "remove", held.id)
    project.cli("approve", project.inbox()[0]["id"])

    project.agent("plan", "cp $DESK/proposal $AUTOPILOT_RESULT")
    make_due(add_schedule(project.home, FOLDER, at="in 1h").schedule.id)
    project.cli("tick", expect=3)

    assert (project.calls("implement"), project.merged()) == ([("implement", "b")], [])


def test_a_schedule_adds_to_the_options_that_a_run_has(project):
    run = RunRef(project.home, PLAN)
    project.run("--no-merge", "--waves", "--until", "1h", expect=3)
    deadline = run.spec().options.until
    project.cli("cancel", PLAN)
    make_due(add_schedule(project.home, PLAN, at="in 1h", stack=True, until="9h").schedule.id)

    project.cli("tick", expect=3)

    assert run.spec().options == RunOptions(stack=True, no_merge=True, until=deadline)


@pytest.mark.parametrize(
    ("at", "until", "hours_from_now"),
    [
        ("in 2h", "1h", 3),
        ("in 2h", "8h", 10),  # a duration counts from the start, however long it is
        ("in 2h", "in 3h", 5),
    ],
)
def test_a_duration_counts_from_the_one_start(project, at, until, hours_from_now):
    schedule = add_schedule(project.home, PLAN, at=at, until=until).schedule
    deadline = datetime.fromisoformat(schedule.until).timestamp()
    assert deadline == pytest.approx(time.time() + hours_from_now * HOUR, abs=60)


def test_for_one_start_the_deadline_is_fixed_when_it_is_added(project):
    def deadline(at, until):
        return add_schedule(project.home, PLAN, at=at, until=until, tz="Asia/Tokyo").schedule.until

    assert deadline("2099-03-01T23:00", "7am") == "2099-03-02T07:00:00+09:00"
    tomorrow = datetime.now(ZoneInfo("Asia/Tokyo")) + timedelta(days=1)
    assert deadline("tomorrow 01:00", "tomorrow 07:00") == f"{tomorrow:%F}T07:00:00+09:00"


@pytest.mark.parametrize(
    ("due", "started", "deadline"),
    [
        ("01-05T23:00+01:00", "01-05T23:00+01:00", "01-06T07:00+01:00"),
        ("01-05T23:00+01:00", "01-06T09:00+01:00", "01-06T07:00+01:00"),  # too late for any work
        ("01-05T23:00+01:00", "01-09T03:00+01:00", "01-09T07:00+01:00"),  # from the last one missed
        ("03-28T23:00+01:00", "03-28T23:00+01:00", "03-29T07:00+02:00"),
        ("10-24T23:00+02:00", "10-24T23:00+02:00", "10-25T07:00+01:00"),
    ],
)
def test_a_cron_deadline_counts_from_the_due_time_in_the_schedules_zone(due, started, deadline):
    due, started, deadline = (datetime.fromisoformat(f"2026-{t}") for t in (due, started, deadline))
    times = {"cron": "0 23 * * *", "tz": "Europe/Berlin", "until": "7am", "next_run": due}
    command = Schedule(id="n", checkout="/x", kind="plan", target=PLAN, **times).command(
        due, started.astimezone(UTC)
    )
    tz, counted_from = (command[command.index(flag) + 1] for flag in ("--tz", "--due"))
    assert parse_deadline("7am", tz, counted_from) == deadline.timestamp()


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (FILE, {"stack": True}, "--stack is for plans"),
        (PLAN, {"until": "teatime"}, "'teatime' is not a time"),
        (PLAN, {"until": ""}, "is not a time"),
        (PLAN, {"until": "2099-01-01T01:00"}, "--until counts from the start"),
    ],
)
def test_options_that_would_fail_at_night_are_refused_now(project, target, options, cause):
    with pytest.raises(BadInput, match=cause):
        add_schedule(project.home, target, at="2099-01-01T02:00", **options)
    assert list_schedules() == []


@pytest.mark.parametrize("option", [{"no_merge": True}, {"stack": True}, {"until": "7am"}], ids=str)
def test_a_schedule_with_options_is_stored_so_that_an_older_daemon_skips_it(project, option):
    file = schedule_file(add_schedule(project.home, PLAN, cron="@daily", **option).schedule.id)
    assert json.loads(file.read_text())["version"] == 2

    file.write_text(file.read_text().replace('"version": 2', '"version": 1'))  # as if by hand
    save_schedule(list_schedules()[0])
    assert json.loads(file.read_text())["version"] == 2
