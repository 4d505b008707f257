"""An upgrade in mid-run: the installed release starts the work, and this code finishes it."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.leftovers import is_alive
from tests.support.programs import TOOLS, need
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

COMMIT = "e78b78fa02d1ecf1a457cce87286e13ba9de623b"  # scripts/install-test-tools installs it
WORKS_UNTIL_TOLD = """
echo $$ > "$DESK/pid"; reach working; await go; echo "written by $$" > a.txt
"""

either_signal = pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)


@pytest.fixture
def release():
    """The virtual environment that holds it."""
    marker = TOOLS / f"release-{COMMIT[:7]}/installed"
    how = "run scripts/install-test-tools release"
    folder = need(marker, "The released autopilot", how).parent.resolve()
    [origin] = folder.glob("lib/*/site-packages/pr_autopilot-*/direct_url.json")
    assert json.loads(origin.read_text())["vcs_info"]["commit_id"] == COMMIT
    return folder


@pytest.fixture(autouse=True)
def _plan(project):
    project.settings(verify="test -f a.txt")
    project.plan(pr("a"))
    project.agent("implement", WORKS_UNTIL_TOLD)


def end_the_release_in_mid_job(project, release, number, *flags):
    """Returns the agent, which is still working."""
    run = project.start_program([release / "bin/autopilot"], "run", PLAN, *flags)
    project.reached("working")
    agent = psutil.Process(int((project.desk / "pid").read_text()))
    supervisor = agent.parent()
    # A run tells its supervisor which folder it imported autopilot from.
    assert supervisor.ppid() == run.pid
    assert Path(supervisor.cmdline()[-1]).is_relative_to(release)

    run.send_signal(number)
    run.wait()
    assert is_alive(agent) and project.merged() == []
    return agent


def let_the_agent_finish_under(run, project):
    """Only once the new run is at that step, so that it finds a live job and not a result."""
    printed = run.log.with_suffix(".out")
    wait_for(lambda: "implement" in printed.read_text() or run.poll() is not None)
    project.release("go")


def assert_merged_the_work_of(agent, project):
    assert project.merged() == ["a"]
    assert project.repo.read("a.txt") == f"written by {agent.pid}"
    assert project.calls() == [("vet", "a"), ("implement", "a"), ("review", "a")]
    assert project.record("a")["retry_count"] == 0


@either_signal
def test_a_job_that_the_release_started_is_adopted_and_merged(project, release, number):
    agent = end_the_release_in_mid_job(project, release, number)

    run = project.start("run", PLAN)
    let_the_agent_finish_under(run, project)
    project.finish(run)

    assert_merged_the_work_of(agent, project)


@either_signal
def test_a_hold_that_the_release_was_given_stays_when_tick_restarts_the_run(
    project, release, number
):
    agent = end_the_release_in_mid_job(project, release, number, "--no-merge")
    project.release("go")

    project.cli("tick", expect=3)
    project.cli("tick", expect=3)  # and when it restarts what the new code has stored

    assert project.merged() == [] and project.statuses() == {"a": "review"}
    [item] = project.inbox()
    project.cli("approve", item["id"])
    project.cli("tick")
    assert_merged_the_work_of(agent, project)


def test_a_run_that_the_release_parked_for_approval_stays_held_under_tick(project, release):
    project.release("go")
    parked = project.start_program([release / "bin/autopilot"], "run", PLAN, "--no-merge")
    project.finish(parked, expect=3)
    [asked] = project.inbox()

    project.cli("tick", expect=3)

    assert project.merged() == [] and [item["id"] for item in project.inbox()] == [asked["id"]]
    project.cli("approve", asked["id"])
    project.cli("tick")
    assert project.merged() == ["a"] and len(project.calls("implement")) == 1
