"""A `verify` that fails by chance. The agent is scripted."""

import os
import signal

import pytest

from tests.playbooks.books import Chores, task
from tests.support.hosted import hosted
from tests.support.project import PLAN, pr

FAIL = "{ echo FAILED test_clock; exit 1; }"


@pytest.fixture
def project(tmp_path):
    with hosted("local", tmp_path) as project:
        project.plan(pr("a"))
        yield project


def counting(project, script, name="check"):
    """A command whose script sees $N, which counts its runs."""
    file = project.desk / name
    file.write_text(f"echo >> {file}.runs; N=$(wc -l < {file}.runs)\n{script}\ntrue\n")
    return f"bash {file}"


def runs(project, name="check"):
    return (project.desk / f"{name}.runs").read_text().count("\n")


def flags(project, id="a"):
    return "\n".join(project.record(id)["flags"])


@pytest.mark.parametrize("repeated_in_the_spec", [False, True])
def test_verify_runs_once_more_and_the_pass_is_flagged_and_shown_to_the_reviewer(
    project, repeated_in_the_spec
):
    verify = counting(project, f"[ $N = 1 ] && {FAIL}")
    project.settings(verify=verify, review={"enabled": True})
    project.plan(pr("a", criteria=[f"Test command: `{verify}`"] * repeated_in_the_spec))

    said = project.run().stdout

    assert (project.merged(), project.calls("repair"), runs(project)) == (["a"], [], 2)
    assert "flag: `verify` is flaky: it failed once (exit status 1)" in said
    assert len(project.record("a")["flags"]) == 1 and "FAILED test_clock" in flags(project)
    assert "FAILED test_clock" in project.prompt("review", "a").partition("Flaky runs")[2]


def test_a_prs_own_command_gets_no_second_run(project):
    own = counting(project, f"[ $N = 1 ] && {FAIL}")
    project.plan(pr("a", criteria=[f"Test command: `{own}`"]))
    project.run(expect=1)
    assert (runs(project), project.calls("repair")) == (1, [("repair", "a")])


def test_two_failures_go_to_a_repair_though_the_base_fails_once_too(project):
    project.settings(verify=counting(project, f"[ $N -le 3 ] && {FAIL}"))
    project.agent("repair", "touch fixed")
    project.run()
    assert (runs(project), project.calls("repair")) == (5, [("repair", "a")])
    assert "is flaky on the base" in flags(project)


def test_a_setup_that_fails_once_is_run_again(project):
    project.settings(setup=counting(project, f"[ $N = 2 ] && {FAIL}"))  # the agent's job is first
    project.run()
    assert not project.calls("repair") and "`setup` is flaky" in flags(project)


@pytest.mark.slow
def test_a_verify_that_hangs_once_is_run_again(project):
    project.settings(verify=counting(project, "[ $N = 1 ] && sleep 600"), limits={"job_timeout": 4})
    project.run()
    assert not project.calls("repair") and "a timeout" in flags(project)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_killed_after_the_first_failure_neither_repeats_nor_forgets_it(
    project, number
):
    marks = project.desk / "marks"
    pause = f"touch {marks}/second; until [ -e {marks}/go ]; do sleep 0.02; done"
    project.settings(verify=counting(project, f"[ $N = 1 ] && {FAIL}; {pause}"))
    run = project.start("run", PLAN)
    project.reached("second")
    os.kill(run.pid, number)
    project.finish(run, expect=None)
    project.release("go")

    project.run()

    # Ctrl-C stops the second run, which is then still due.
    assert runs(project) == (2 if number == signal.SIGKILL else 3)
    assert "FAILED test_clock" in flags(project)


@pytest.mark.parametrize("kind", ["local", pytest.param("github", marks=pytest.mark.slow)])
def test_a_failure_in_the_merge_queue_gets_a_second_run(kind, tmp_path):
    with hosted(kind, tmp_path) as project:
        once = f"[ -e a.txt -a -e b.txt ] && mkdir {project.desk}/failed && {FAIL}"
        project.settings(verify=counting(project, once), ci={"expected": False})
        project.plan(pr("a"), pr("b"))
        project.agent("implement", "reach $AUTOPILOT_TASK; await a; await b; usual")

        project.run()

        last = project.landed()[1]
        assert not project.calls("repair") and "flaky in the merge queue" in flags(project, last)
        assert kind == "local" or project.said(last, "FAILED test_clock")


@pytest.mark.slow
def test_a_playbooks_pr_and_a_check_that_repeats_verify_get_a_second_run(repo, tmp_path):
    project = Chores(repo, tmp_path / "agent")
    verify = counting(project, f"[ $((N % 2)) = 1 ] && {FAIL}")
    project.without_gates()
    project.settings(verify=verify)
    checks = [{"type": "command", "run": verify}]
    project.write(
        task("a", checks=checks), task("b", "a"), task("pr", "b", executor="custom:create-pr")
    )

    tasks = project.play()["tasks"]

    assert all("flaky" in tasks[name]["flags"][0] for name in ("a", "pr"))
