"""issues:LABEL as the target of a schedule, on the GitHub test server, with a scripted planner."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from autopilot.actions.schedules import add_schedule, list_schedules
from autopilot.core.problems import BadInput
from autopilot.scheduler.schedules import EVERY_MINUTE, Schedule, schedule_file
from autopilot.storage.state_paths import RepoStateDir
from tests.mcp.host import in_process
from tests.support.hosted import hosted
from tests.support.hosts import TRIAGER
from tests.support.night import make_due, outcomes
from tests.support.team import LABEL, QUESTION, TARGET, Team
from tests.support.waiting import wait_for

slow = pytest.mark.slow
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


@pytest.fixture
def team(tmp_path):
    with hosted("github", tmp_path) as project:
        yield Team(project)


def watching(**changes):
    usual = {"kind": "issues", "target": TARGET, "cron": EVERY_MINUTE, "next_run": NOON}
    return Schedule(**{"id": "w", "checkout": "/nowhere", **usual, **changes})


def test_a_night_asleep_misses_no_look():
    woken = watching().started(NOON, NOON + timedelta(hours=8))
    assert (woken.misses, woken.last_run.lateness) == (0, "")
    assert woken.next_run == NOON + timedelta(hours=8, minutes=1)


def test_all_looks_share_one_log_so_that_they_push_out_no_other():
    schedule, later = watching(until="2026-01-06T07:00Z"), NOON + timedelta(minutes=1)
    assert schedule.command(NOON, NOON) == schedule.command(later, later)


def test_a_deadline_ends_the_watching():
    schedule = watching(until=(NOON + timedelta(minutes=2)).isoformat())
    assert schedule.started(NOON, NOON).next_run == NOON + timedelta(minutes=1)
    assert schedule.started(NOON, NOON + timedelta(minutes=1)).next_run is None


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (TARGET, {}, "local forge, which has no issues"),
        ("issues: ", {}, "name a label"),
        (TARGET, {"variables": {"a": "b"}}, "--var is for playbooks"),
        (TARGET, {"at": "2am", "cron": "@daily"}, "give either --at"),
    ],
)
def test_what_cannot_work_is_refused_at_once(project, target, options, cause):
    with pytest.raises(BadInput, match=cause):
        add_schedule(RepoStateDir(project.path), target, **options)


@slow
def test_an_issue_is_planned_once_and_again_after_an_edit_and_a_look_is_free(team):
    host, project, github = team.host, team.project, team.project.github
    idle, triaged = team.issue("IDLE"), host.open_issue("Export", "By a stranger")
    host.label(triaged, LABEL, by=TRIAGER)
    host.unlabel(team.issue("Unlabelled"), LABEL)
    host.set_issue_state(team.issue("Closed"), "closed")
    added = team.schedule()
    assert "every minute" in added and "2 open issues" in added
    assert json.loads(schedule_file(list_schedules()[0].id).read_text())["version"] == 3

    assert team.tick() == ""
    host.comment(idle, "A comment is no edit")
    team.tick()
    spent = github.access.spent.total()
    assert team.tick() == team.tick() == ""

    assert github.access.spent.total() == spent and len(project.calls()) == 1
    assert ["It is there already" in text for text in team.told(idle)] == [True]
    assert ["not known to have write access" in text for text in team.told(triaged)] == [True]
    assert "(every minute)" in project.cli("schedule", "list").stdout
    assert project.cli("status").stdout.startswith(f"{TARGET} is looked at every minute")

    host.edit_issue(idle, body="There is more to do")
    team.tick()
    assert project.landed() == ["a"] and host.issue_state(idle) == "closed"


@slow
def test_an_edit_waits_for_the_plan_that_is_going_and_is_then_planned(team):
    host, project, number = team.host, team.project, team.issue("Write a")
    team.schedule("--no-merge", "--stack", "--until", "1h")
    team.tick(expect=3)
    [plan] = json.loads(project.cli("status", "--json").stdout)
    assert plan["options"][:3] == ["--stack", "--no-merge", "--until"]

    host.edit_issue(number, body="Write a, and a SECOND file")
    team.tick(expect=3)
    assert len(team.plans()) == 1 and len(team.told(number, "edited after it was planned")) == 1

    host.merge(host.pulls()[0].number)
    team.tick()
    team.tick(expect=3)
    assert len(team.plans()) == 2 and host.issue_state(number) == "open"

    host.merge(host.pulls()[1].number)
    team.tick()
    assert host.issue_state(number) == "closed" and len(project.calls("plan")) == 2
    assert len(team.told(number, "edited after it was planned")) == 1


@slow
def test_an_edit_keeps_the_answers_and_waits_for_a_plan_that_has_been_taken_up_again(team):
    host, project, number = team.host, team.project, team.issue("Write a")
    team.schedule("--no-merge")
    team.tick(expect=3)
    plan = f"docs/loops/{team.plans()[0]}"
    project.cli("cancel", plan)
    host.edit_issue(number, body="VAGUE")
    team.tick(expect=3)
    host.comment(number, "/autopilot approve Not tabs")
    team.tick(expect=3)
    assert len(team.told(number, QUESTION)) == 2

    project.cli("run", plan, "--no-merge", expect=3)
    host.edit_issue(number, body="A SECOND file")
    team.tick(expect=3)
    assert len(team.plans()) == 1 and team.told(number, "edited after it was planned")

    project.cli("cancel", plan)
    team.tick(expect=3)
    assert len(team.plans()) == 2 and "Not tabs" in project.prompt("plan", "", 4)


@slow
def test_while_watching_max_is_the_number_of_plans_at_a_time(team):
    team.issue("Write a"), team.issue("A SECOND file")
    team.schedule("--no-merge", "--max", "1")
    team.tick(expect=3)
    team.tick(expect=3)
    assert len(team.plans()) == 1

    team.project.cli("cancel", f"docs/loops/{team.plans()[0]}")
    team.tick(expect=3)
    assert len(team.plans()) == 2


@slow
def test_an_issue_that_is_withdrawn_before_its_plan_is_written_is_left_alone(team):
    host, project = team.host, team.project
    asked, being_planned, in_line = team.issue("VAGUE"), team.issue("SLOW"), team.issue("Next")
    team.schedule()
    with ThreadPoolExecutor() as pool:
        tick = pool.submit(team.tick, expect=3)
        project.reached("planning")
        host.unlabel(being_planned, LABEL)
        host.set_issue_state(in_line, "closed")
        project.release("go")
        tick.result()
    assert team.told(asked, QUESTION) and f"#{asked} waits" in project.cli("status").stdout

    host.unlabel(asked, LABEL)
    team.tick()

    assert team.plans() == project.inbox() == [] and len(project.calls()) == 2
    assert team.told(being_planned) == team.told(in_line) == []


@slow
def test_an_outage_is_a_wait_and_a_refused_token_is_not(team):
    project, faults = team.project, team.project.github.faults
    team.issue("IDLE")
    faults.inject("*", 502, times=float("inf"))
    team.schedule()

    assert f"{TARGET} is waiting for the forge" in team.tick()
    assert [team.tick() for _ in range(3)] == [""] * 3
    assert outcomes() == ["waiting for the forge"] and project.inbox() == []
    faults.clear()
    team.tick()
    assert outcomes() == ["done"] and len(project.calls()) == 1

    project.env["GITHUB_TOKEN"] = "revoked"
    team.tick(expect=2)
    assert "401" in project.inbox()[0]["evidence"]


@slow
def test_a_due_time_outlasts_an_outage_and_keeps_to_max_and_until(team):
    team.issue("IDLE"), team.issue("IDLE too")
    team.schedule("--cron", "@yearly", "--max", "1", "--until", "1h")
    [schedule] = list_schedules()

    make_due(schedule.id, datetime.now(UTC) - timedelta(hours=2))
    team.tick()
    assert team.project.calls() == []

    outage = team.project.github.faults.inject("*", 502)
    make_due(schedule.id)
    team.tick()
    assert outage.fired and len(team.project.calls()) == 1 and outcomes() == ["done"]


@slow
async def test_mcp_adds_it_and_shows_it_as_the_dashboard_does(team, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", team.host.env["GITHUB_TOKEN"])
    number = team.issue("VAGUE")
    async with in_process(team.project.path) as host:
        await host.call("schedule", action="add", target=TARGET)
        team.tick(expect=3)
        [listed] = (await host.call("list"))["schedules"]
        [item] = (await host.call("status"))["inbox"]
    assert (listed["kind"], listed["target"], listed["cron"]) == ("issues", TARGET, EVERY_MINUTE)
    assert (item["target"], item["kind"], item["question"]) == (f"#{number}", "question", QUESTION)

    said = team.project.start("ui").log.with_suffix(".out")
    wait_for(lambda: "Ctrl-C" in said.read_text())
    [address] = (word for word in said.read_text().split() if word.startswith("http"))
    page = httpx.get(address, follow_redirects=True).text
    assert all(text in page for text in (TARGET, "every minute", QUESTION))

    team.project.cli("approve", item["id"])
    team.tick(expect=3)
    assert "Answer: Decide for yourself" in team.project.prompt("plan", "", 2)
