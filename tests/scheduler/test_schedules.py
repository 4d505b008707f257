"""Adding, keeping, listing and removing schedules."""

import json
import threading
import time
from datetime import datetime, timedelta

import pytest

from autopilot.actions.schedules import SCHEDULER_NOT_RUNNING, add_schedule, list_schedules
from autopilot.core.problems import BadInput
from autopilot.scheduler import loop
from autopilot.scheduler.dispatch import Round, Rounds
from autopilot.scheduler.locks import daemon_lock, note_tick
from autopilot.scheduler.schedules import (
    Schedule,
    read_schedules,
    save_schedule,
    schedule_file,
)
from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import PLAN, pr

DUE = datetime.fromisoformat("2026-01-05T02:00+01:00")


def nightly(checkout="/nowhere", **changes):
    usual = {"kind": "plan", "target": PLAN, "cron": "0 2 * * *", "tz": "Europe/Berlin"}
    return Schedule(**{"id": "n", "checkout": checkout, "next_run": DUE, **usual, **changes})


def test_add_list_and_remove(project):
    project.plan(pr("a"))
    added = project.cli("schedule", "add", "story", "--cron", "0 2 * * 0", "--tz", "Asia/Tokyo")
    assert "runs at 02:00 on Sunday, first on Sun " in added.stdout
    assert "the scheduler is not running" in added.stderr

    (listed,) = json.loads(project.cli("schedule", "list", "--json", cwd="/").stdout)
    assert listed["next_run"].endswith("T02:00:00+09:00")
    assert json.loads(schedule_file(listed["id"]).read_text())["version"] == 1

    project.cli("schedule", "remove", listed["id"])
    assert list_schedules() == []
    assert "no schedule has" in project.cli("schedule", "remove", listed["id"], expect=2).stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cron", "61 * * * *"], "bad minute"),
        (["--cron", "@daily", "--tz", "Mars/Olympus"], "no time zone 'Mars/Olympus'"),
        (["--at", "2020-01-01T02:00"], "is in the past"),
    ],
)
def test_a_bad_time_exits_2_with_every_cause_and_schedules_nothing(project, flags, cause):
    refused = project.cli("schedule", "add", "no-such-plan", *flags, expect=2)
    assert cause in refused.stderr
    assert "no plan matches 'no-such-plan'" in refused.stderr
    assert list_schedules() == []


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (PLAN, {"at": None}, "give either --at"),
        (PLAN, {"cron": "@daily"}, "give either --at"),
        (PLAN, {"max": 2}, "--max is for a folder of todos"),
        (PLAN, {"variables": {"a": "b"}}, "--var is for playbooks"),
        ("docs/loops", {}, "holds plans, not todos"),
        ("..", {}, "outside the repository"),
        ("missing.yml", {}, "missing.yml"),
        ("", {}, "name a plan"),
    ],
)
def test_what_would_fail_at_night_is_refused_now(project, target, options, cause):
    project.plan(pr("a"))
    with pytest.raises(BadInput, match=cause):
        add_schedule(RepoStateDir(project.path), target, **{"at": "in 1h", **options})


def test_there_is_no_warning_while_a_daemon_or_cron_is_running(project):
    def warned():
        return (
            SCHEDULER_NOT_RUNNING
            in add_schedule(RepoStateDir(project.path), PLAN, at="in 1h").warnings
        )

    project.plan(pr("a"))
    with daemon_lock():
        assert not warned()
    assert warned()
    note_tick()
    assert not warned()


@pytest.mark.parametrize(
    ("late", "missed", "days_to_next"),
    [
        (timedelta(seconds=5), 0, 1),
        (timedelta(hours=5), 1, 1),
        (timedelta(days=2, hours=5), 3, 3),
        (timedelta(days=2), 2, 3),  # on time for the third
    ],
)
def test_one_run_covers_every_time_that_was_missed(late, missed, days_to_next):
    started = nightly().started(DUE, DUE + late)
    assert (started.last_run.missed, started.misses) == (missed, missed)
    assert started.next_run == DUE + timedelta(days_to_next)
    undone = started.due_again(DUE, "did not start")
    assert (undone.next_run, undone.misses) == (DUE, 0)


@pytest.mark.parametrize(
    ("cron", "first", "times"),
    [
        ("30 2 * * *", "03-28T02:30+01:00", ["03-29T03:00+02:00", "03-30T02:30+02:00"]),
        ("30 2 * * *", "10-24T02:30+02:00", ["10-25T02:30+02:00", "10-26T02:30+01:00"]),
        ("@hourly", "10-25T02:00+02:00", ["10-25T02:00+01:00", "10-25T03:00+01:00"]),
    ],
)
def test_a_stored_schedule_goes_through_both_clock_changes(cron, first, times):
    schedule = nightly(cron=cron, next_run=f"2026-{first}")
    for expected in times:
        save_schedule(schedule.started(schedule.next_run, schedule.next_run + timedelta(seconds=1)))
        (schedule,) = list_schedules()
        assert schedule.next_run.isoformat(timespec="minutes") == f"2026-{expected}"
        assert schedule.misses == 0


@pytest.mark.parametrize(
    "edit", [("{", "["), ("0 2 *", "0 99 *"), ('"version": 1', '"version": 4')]
)
def test_a_file_that_cannot_be_read_is_named_and_spoils_no_other(edit):
    save_schedule(nightly())
    schedule_file("bad").write_text(schedule_file("n").read_text().replace(*edit))
    schedules, (problem,) = read_schedules()
    assert [schedule.id for schedule in schedules] == ["n"]
    assert "autopilot schedule remove bad" in problem.message


def test_a_schedule_waits_for_a_repository_that_is_away_and_says_so_once():
    save_schedule(nightly("/nowhere"))
    said = []
    rounds = Rounds(said.append)
    assert rounds.run().started == rounds.run().started == []
    assert said == ["n waits: /nowhere is not there"]
    assert list_schedules()[0].next_run == DUE


def test_a_command_that_cannot_be_started_does_not_end_the_round(repo):
    save_schedule(nightly(repo.path, kind="playbook", variables={"a": "\0"}))
    said = []
    assert Rounds(said.append).run().started == []
    assert "could not be started" in said[0]


def test_waking_from_sleep_ends_the_wait_though_no_timer_has_run(monkeypatch):
    now, readings = time.time, iter([0])
    monkeypatch.setattr(loop, "_POLL", 0)
    monkeypatch.setattr(loop.time, "time", lambda: now() + next(readings, 3 * 3600))
    wake = threading.Event()
    last_resort = threading.Timer(30, wake.set)
    last_resort.start()
    loop._wait(Round(now()), wake)
    last_resort.cancel()
    assert not wake.is_set()
