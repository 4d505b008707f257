"""A test that goes wrong leaves no process behind, and ends none but its own."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.leftovers import ending_leftovers, is_alive

ROOT = Path(__file__).parents[1]
GOES_WRONG = """
import pathlib, signal, psutil
from tests.support.project import PLAN, pr

def test_it(project):
    project.without_gates()
    project.plan(pr("a"))
    project.agent("implement", "echo $$ > $DESK/pid; reach working; await never")
    run = project.start("run", PLAN)
    project.reached("working")
    agent = psutil.Process(int((project.desk / "pid").read_text()))
    pathlib.Path(__file__).with_name("pids").write_text(f"{agent.pid} {agent.ppid()}")
    run.kill()  # so that nothing stops the agent or its supervisor
    run.wait()
"""


@pytest.mark.parametrize(
    ("last_line", "said"),
    [("assert 1 == 2", "assert 1 == 2"), ("signal.raise_signal(signal.SIGALRM)", "Timeout")],
    ids=["fails", "times out"],
)
def test_no_agent_or_supervisor_outlives_a_test_that(tmp_path, last_line, said):
    (tmp_path / "test_it.py").write_text(f"{GOES_WRONG}    {last_line}\n")
    options = ["-p", "tests.conftest", "--timeout=200", f"--basetemp={tmp_path / 'scratch'}"]
    argv = [sys.executable, "-m", "pytest", *options, tmp_path / "test_it.py"]

    ran = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)

    assert "1 failed in" in ran.stdout and said in ran.stdout, ran.stdout + ran.stderr
    pids = set(map(int, (tmp_path / "pids").read_text().split()))
    assert len(pids) == 2
    assert [each for each in psutil.process_iter() if each.pid in pids and is_alive(each)] == []


def test_a_process_with_another_home_is_left_alone(tmp_path):
    def start(home):
        return psutil.Popen(["sleep", "600"], env={"HOME": str(tmp_path / home)})

    with ending_leftovers(tmp_path / "home1"):
        ours, theirs = start("home1"), start("home10")

    assert not is_alive(ours) and is_alive(theirs)
