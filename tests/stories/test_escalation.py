"""A cheap scripted agent gets stuck, and a strong one takes over."""

import signal

from tests.support.project import PLAN, pr


def two_agents(project):
    agents = {name: {**project.scripted, "env": {"WHO": name}} for name in ("strong", "cheap")}
    project.settings(agents=agents, roles={"escalate": "strong"}, limits={"repairs": 1})


def test_the_strong_agent_gets_one_try_across_a_restart_and_the_report_says_so(project):
    two_agents(project)
    project.settings(vetting=False)
    project.plan(*(pr(id, criteria=[f"Test command: `grep right {id}.txt`"]) for id in "ab"))
    project.agent("repair", 'echo "$WHO" >> b.txt; echo "$WHO" >> "$DESK/b"', "b")
    project.agent(
        "repair",
        """if [ "$WHO" = strong ]; then reach strong; await go; echo right > a.txt
        else echo wrong > a.txt; answer '{"summary": "Tried the obvious"}'; fi""",
        "a",
    )

    first = project.start("run", PLAN)
    project.reached("strong")
    first.send_signal(signal.SIGKILL)
    first.wait()
    project.release("go")
    project.run(expect=1)

    assert project.statuses() == {"a": "merged", "b": "blocked"}
    assert project.calls("review") == [("review", "a")]
    assert len(project.calls("repair", "a")) == 2
    assert (project.desk / "b").read_text().split() == ["cheap", "strong"]
    told = project.prompt("repair", "a", 2)
    assert "Others have failed" in told and "Tried the obvious" in told
    report = project.cli("report", expect=None).stdout
    assert "escalated to strong, after cheap: still failing after 1 repair" in report


def test_doctor_checks_the_agent_to_escalate_to(project):
    agents = {"cheap": project.scripted, "strong": {"kind": "command", "argv": ["./not-there"]}}
    project.settings(agents=agents, roles={"escalate": "strong"})
    result = project.cli("doctor", expect=None)
    assert result.returncode and "not-there" in result.stdout
