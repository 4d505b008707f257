"""Commands side by side, `verify_quick`, `setup_inputs` and AUTOPILOT_BASE. Agents are scripted."""

import os
import signal

import pytest

from tests.support.hosted import hosted
from tests.support.project import PLAN, pr

PRELUDE = """DESK=$(dirname "$0")
reach() { touch "$DESK/marks/$1"; }
await() { until [ -e "$DESK/marks/$1" ]; do sleep 0.02; done; }
echo "$PWD" >> "$0.runs"
"""


@pytest.fixture
def project(tmp_path):
    with hosted("local", tmp_path) as project:
        project.plan(pr("a"))
        yield project


def script(project, name, text=""):
    (project.desk / name).write_text(PRELUDE + text)
    return f"bash {project.desk / name}"


def runs(project, name):
    """The worktree of each."""
    file = project.desk / f"{name}.runs"
    return file.read_text().splitlines() if file.exists() else []


def two_commands(project, own, verify, **settings):
    project.plan(pr("a", criteria=[f"Test command: `{script(project, 'own', own)}`"]))
    project.settings(verify=script(project, "verify", verify), **settings)


def test_commands_run_side_by_side_and_one_that_clashed_gets_a_run_alone(project):
    own = 'mkdir "$DESK/port"; await refused; rmdir "$DESK/port"'
    two_commands(project, own, '[ ! -e "$DESK/port" ] || { reach refused; exit 1; }')
    project.run()
    assert runs(project, "own")[0] != runs(project, "verify")[0] and not project.calls("repair")
    assert [each["id"] for each in project.record("a")["verdicts"]] == ["c1", "verify"]
    assert "while another command ran beside it" in project.record("a")["flags"][0]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_both_commands_are_adopted_after_a_kill_and_stopped_by_ctrl_c(project, number):
    own = '[ -e "$DESK/marks/go" ] || { await go; exit 1; }'  # fails in company
    two_commands(project, own, "reach both; await go")
    run = project.start("run", PLAN)
    project.reached("both")
    os.kill(run.pid, number)
    project.finish(run, expect=None)
    project.release("go")
    project.run()
    assert len(runs(project, "verify")) == (1 if number == signal.SIGKILL else 2)
    assert len(runs(project, "own")) == 2 and not project.calls("repair")


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"verify_parallel": 1}, {"setup": "sleep 0.6"}], ids=str)
def test_commands_take_turns_in_one_worktree(project, settings):
    two_commands(project, "sleep 0.6", "", **settings)
    project.run()
    assert runs(project, "own") == runs(project, "verify") != []


@pytest.mark.slow
def test_four_prs_with_a_review_fix_each_cost_four_verifies_and_one_setup_a_worktree(project):
    project.repo.commit({"deps.lock": "1", ".gitignore": "built/\n"})
    project.settings(
        setup=script(project, "setup", "mkdir built; cp deps.lock built"),
        setup_inputs=["deps.lock"],
        verify=script(project, "verify", "test -e built/deps.lock"),
        verify_quick=script(project, "quick", "test -e built/deps.lock"),
        review={"enabled": True},
    )
    project.plan(*map(pr, "abcd"))
    project.agent("review", 'if [ $N = 1 ]; then finding major "Fix it"; else usual; fi')
    project.agent("repair", "echo fixed >> $AUTOPILOT_TASK.txt")
    project.run()
    assert len(project.merged()) == len(project.calls("repair")) == 4
    assert (len(runs(project, "verify")), len(runs(project, "quick"))) == (4, 8)
    assert len(runs(project, "setup")) == len(set(runs(project, "setup")))


@pytest.mark.parametrize(
    ("kind", "flags"),
    [("local", []), pytest.param("github", ["--no-merge"], marks=pytest.mark.slow)],
)
def test_nothing_lands_or_is_called_ready_on_the_quick_check_alone(kind, flags, tmp_path):
    with hosted(kind, tmp_path) as project:
        verify = script(project, "verify", "[ ! -e a.txt -o -e fixed ]")
        project.settings(verify=verify, verify_quick="true", ci={"expected": False})
        project.plan(pr("a"))
        project.agent("repair", "touch fixed")
        project.run(*flags, expect=3 if flags else 0)
        assert (project.record("a")["status"] == "merged") != bool(flags)
        assert project.calls("repair") == [("repair", "a")]
        assert "passed alone" not in project.prompt("repair", "a")
        assert len(runs(project, "verify")) == 4  # twice, on the base, and after the repair


@pytest.mark.slow
def test_a_description_names_verify_only_once_it_has_passed(tmp_path):
    with hosted("github", tmp_path) as project:
        verify = script(project, "verify", "reach full; await go")
        project.settings(verify=verify, verify_quick="true", ci={"expected": False})
        project.plan(pr("a"))
        project.begin("--no-merge")
        project.reached("full")
        assert "a quick check" in project.pull("a").body and verify not in project.pull("a").body
        project.release("go")
        project.end(expect=3)
        assert verify in project.pull("a").body


@pytest.mark.slow
def test_a_quick_check_that_the_base_fails_costs_no_repair_and_doctor_names_it(project):
    project.settings(verify_quick="false", setup="true", setup_inputs=["*.md", "uv.lok"])
    assert "the base itself fails `verify_quick`" in project.run(expect=3).stdout
    assert not project.calls("repair")
    said = project.cli("doctor", expect=2).stdout
    assert "✓ verify passes" in said and "✗ verify_quick fails" in said
    assert "'uv.lok', which matches no file" in said and "*.md" not in said


@pytest.mark.slow
def test_in_the_queue_the_base_is_what_the_pr_lands_on(project):
    changed = 'git diff --name-only "$AUTOPILOT_BASE" | xargs >> "$DESK/changed"'
    project.settings(verify=None, verify_quick=script(project, "quick", changed))
    project.plan(pr("a"), pr("b"))
    project.agent("implement", "reach $AUTOPILOT_TASK; await a; await b; usual")
    project.run()
    seen = (project.desk / "changed").read_text().splitlines()
    assert len(seen) == 3 and set(seen) == {"a.txt", "b.txt"}
