"""Usage limits, refused logins, budgets, deadlines, and telling people."""

import json
import os

import psutil
import pytest

from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir
from tests.support.delivery import plan_with_todo
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for
from tests.support.webhook import webhook

LIMIT = r"""
answer "{\"retry_at\": $(($(date +%%s) + %d))}"
cp $AUTOPILOT_RESULT $DESK/limit
exit 75"""


@pytest.fixture(autouse=True)
def _no_gates(project):
    project.without_gates()


@pytest.fixture
def told(project):
    with webhook(project) as received:
        yield received


def with_a_second_agent(project):
    second = {**project.scripted, "env": {"SECOND": "yes"}}
    agents = {"first": project.scripted, "second": second}
    project.settings(agents=agents, roles={"default": ["first", "second"]})


def test_a_limit_is_waited_out_uncharged_and_the_edits_carry_on(project):
    project.plan(pr("a"))
    script = f"if [ $N = 1 ]; then touch half; {LIMIT % 2}; fi; date +%s > again; ls half && usual"
    project.agent("implement", script)

    project.run()

    reset = json.loads((project.desk / "limit").read_text())["retry_at"]
    assert int(project.repo.read("again")) >= reset
    assert project.record("a")["retry_count"] == 0 and len(project.calls()) == 2


def test_a_limit_pauses_every_run_and_survives_a_restart(project, told):
    other = "docs/loops/2026-01-02_other"
    project.plan(pr("a"))
    project.plan(pr("z"), folder=other)
    project.agent("implement", LIMIT % 7200)
    run = project.start("run", PLAN)
    wait_for(lambda: told)
    run.kill()

    runs = [project.start("run", plan) for plan in (PLAN, other)]
    wait_for(lambda: all("usage limit" in r.log.with_suffix(".out").read_text() for r in runs))

    assert project.calls() == [("implement", "a")]
    assert "waiting" in told[0]["title"] and "usage limit" in told[0]["message"]


def test_a_limit_beyond_max_wait_needs_a_person(project):
    project.settings(limits={"max_wait": "1h"})
    project.plan(pr("a"))
    project.agent("implement", LIMIT % 7200)

    assert "max_wait" in project.run(expect=3).stdout


@pytest.mark.parametrize("status", [75, 77])
def test_the_next_agent_carries_on_from_the_edits(project, status):
    with_a_second_agent(project)
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.agent(
        "implement", f'[ "$SECOND" ] || {{ touch half; exit {status}; }}; ls half && usual'
    )

    project.run()

    assert len(project.calls()) == 3
    assert project.record("a")["retry_count"] == 0


def test_a_refused_login_is_one_notification_and_no_loop(project, told):
    project.settings(max_parallel=1)
    project.plan(pr("a"), pr("b"))
    project.agent("implement", "exit 77")

    project.run(expect=3)
    project.run("--unattended", expect=3)
    assert len(project.calls()) == 1
    assert ["needs you" in message["title"] for message in told] == [True]

    project.agent("implement", "usual")
    project.run()
    project.run()
    assert [message["title"] for message in told[1:]] == ["autopilot: Story is done"]


def test_a_blocked_pr_is_told_and_a_failing_notifier_fails_nothing(project, told):
    project.plan(pr("a", criteria=["Test command: `false`"]))
    project.run(expect=1)
    assert sorted(message["title"].split()[-3] for message in told) == ["Story", "a"]

    project.settings(notify=["nonsense://x"])
    project.plan(pr("a"))
    said = project.cli("retry", "story", "a", "--run").stdout
    assert "could not be sent" in said and "nonsense" not in said


def test_the_last_message_leads_with_what_is_missing(project, told):
    project.without_gates()
    project.settings(amend="never")
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    project.run(expect=1)
    [last] = (each["message"] for each in told if each["title"] == "autopilot: Story is blocked")
    assert last.index("rc unmet") < last.index("ra met") < last.index("Add a: merged")


def test_a_job_that_streams_past_the_budget_is_stopped_with_its_edits(project):
    project.settings(limits={"budget_usd": 1})
    project.plan(pr("a"))
    project.agent("implement", """touch half; echo '{"cost_usd": 1.5}'; await never""")

    project.run(expect=3)
    assert "budget of $1.00 is spent" in project.run(expect=3).stdout
    assert project.state()["cost_usd"] == 1.5 and len(project.calls()) == 1

    project.settings(limits={"budget_usd": 5})
    project.agent("implement", "ls half && usual")
    assert "$1.50 + unknown" in project.run().stdout


def test_a_silent_agent_is_stopped_and_tried_again(project):
    project.settings(limits={"idle_timeout": 2})
    project.plan(pr("a"))
    project.agent("implement", "usual; [ $N != 1 ] || await never")

    report = project.run().stdout

    assert project.record("a")["retry_count"] >= 1
    assert project.state()["cost_usd"] is None and "cost unknown" in report


def test_until_stops_the_agents_and_keeps_their_edits(project):
    project.plan(pr("a"))
    project.agent("implement", "touch half; echo $$ > $DESK/pid; reach work; await never")
    first = project.start("run", PLAN)
    project.reached("work")
    first.kill()  # so that the agent is at work before the deadline, however slow the machine
    first.wait()

    assert "--until" in project.run("--until", "in 2s", expect=3).stdout

    assert not psutil.pid_exists(int((project.desk / "pid").read_text()))
    assert project.state()["status"] == "in_progress"
    project.agent("implement", "ls half && usual")
    project.run()
    assert project.record("a")["retry_count"] == 0


def test_the_morning_report_covers_every_plan_that_moved_overnight(project):
    folders = {name: f"docs/loops/2026-01-01_{name}" for name in ("old", "good", "bad", "idle")}
    for name, folder in folders.items():
        check = f"Test command: `test {name} != bad`"
        project.plan(pr(name, criteria=[check]), folder=folder, name=f"Plan {name}")
    runs = [project.start("run", folders[name]) for name in ("old", "good", "bad")]
    assert [project.finish(run, expect=None).returncode for run in runs] == [0, 0, 1]
    os.utime(RunRef(RepoStateDir(project.path), folders["old"]).own_state_file, (1, 1))

    said = project.cli("report", "--since", "12h").stdout

    assert "Plan good: done" in said and "Plan bad: blocked" in said
    assert "Plan old" not in said and "Plan idle" not in said
