"""A cheap scripted agent gets stuck, and a strong one takes over."""

import signal

import pytest

from tests.support.project import PLAN, pr

REPAIR = """
echo "$WHO" >> "$DESK/repairers"
case $N in
  1) echo wrong > a.txt; answer '{"summary": "Tried the obvious"}' ;;
  2) reach asking; await killed; answer '{"question": "Which word?"}' ;;
  *) echo right > a.txt ;;
esac
"""


@pytest.mark.slow
def test_the_strong_agents_one_try_outlasts_a_kill_and_a_question(project):
    agents = {name: {**project.scripted, "env": {"WHO": name}} for name in ("strong", "cheap")}
    project.settings(agents=agents, roles={"escalate": "strong"}, limits={"repairs": 1})
    project.settings(vetting=False)
    project.plan(pr("a", criteria=["Test command: `grep right a.txt`"]))
    project.agent("repair", REPAIR)

    first = project.start("run", PLAN)
    project.reached("asking")
    first.send_signal(signal.SIGKILL)
    first.wait()
    project.release("killed")
    who = "escalated to strong, after cheap: still failing after 1 repair"
    assert who in project.run(expect=3).stdout
    project.cli("approve", project.record("a")["asked"], "--note", "Write right")
    assert who in project.run().stdout

    assert project.merged() == ["a"] and project.calls("review") == [("review", "a")]
    assert (project.desk / "repairers").read_text().split() == ["cheap", "strong", "strong"]
    told = project.prompt("repair", "a", 3)
    assert "Others have failed" in told and "Tried the obvious" in told and "Write right" in told


def test_doctor_checks_the_agent_to_escalate_to(project):
    agents = {"cheap": project.scripted, "strong": {"kind": "command", "argv": ["./not-there"]}}
    project.settings(agents=agents, roles={"escalate": "strong"})
    result = project.cli("doctor", expect=None)
    assert result.returncode and "not-there" in result.stdout
