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


@pytest.mark.slow
def test_an_own_command_that_fails_by_chance_beside_another_is_still_repaired(project):
    own = 'case $(grep -c . "$0.runs") in 1) await both; exit 1;; 3) exit 1;; esac'
    two_commands(project, own, "reach both")
    project.agent("repair", "echo fixed >> a.txt")
    project.run()
    assert runs(project, "own")[0] != runs(project, "verify")[0]
    assert len(runs(project, "own")) == 4 and project.calls("repair") == [("repair", "a")]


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
    assert len(runs(project, "own")) == (3 if number == signal.SIGKILL else 2)
    assert not project.calls("repair")
    if number == signal.SIGKILL:
        assert "while another command ran beside it" in project.record("a")["flags"][0]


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


def fails_until_repaired(project, first=""):
    verify = script(project, "verify", f"{first}\n[ ! -e a.txt -o -e fixed ]")
    project.settings(verify=verify, verify_quick="true", ci={"expected": False})
    project.agent("repair", "touch fixed")
    return verify


def test_nothing_lands_on_the_quick_check_alone(project):
    fails_until_repaired(project)
    project.run()
    assert project.merged() == ["a"] and project.calls("repair") == [("repair", "a")]
    assert "passed alone" not in project.prompt("repair", "a")
    assert len(runs(project, "verify")) == 4  # twice, on the base, and after the repair


@pytest.mark.slow
def test_a_held_pr_is_called_ready_and_names_verify_only_once_that_has_passed(tmp_path):
    with hosted("github", tmp_path) as project:
        verify = fails_until_repaired(project, "reach full; await go")
        project.plan(pr("a"))
        project.begin("--no-merge")
        project.reached("full")
        assert "a quick check" in project.pull("a").body and verify not in project.pull("a").body
        project.release("go")
        project.end(expect=3)
        assert verify in project.pull("a").body and not project.landed()
        assert project.calls("repair") == [("repair", "a")] and len(runs(project, "verify")) == 4


@pytest.mark.slow
@pytest.mark.parametrize("held", [True, False])
def test_a_pr_that_is_checked_in_full_is_stacked_only_on_what_has_passed_in_full(project, held):
    fails_until_repaired(project, 'echo "$AUTOPILOT_BASE" > "$DESK/base"')
    human = [] if held else [{"id": "ok", "type": "human", "prompt": "Right?"}]
    project.plan(pr("a"), pr("b", depends_on=["a"], verification=human))
    project.run("--stack", *(["--no-merge"] if held else []), expect=3)
    assert project.calls() == [("implement", "a"), ("repair", "a"), ("implement", "b")]
    assert ("is ready" if held else "Right?") in project.record("a" if held else "b")["error"]
    if held:
        assert (project.desk / "base").read_text().strip() == project.record("a")["head"]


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


def test_a_criterion_may_be_called_verify_quick_until_that_setting_is_used(project):
    own = {"id": "verify_quick", "type": "programmatic", "argv": ["true"]}
    project.plan(pr("a", verification=[own]))
    project.run("--dry-run")
    project.settings(verify="true", verify_quick="true")
    assert "Choose another" in project.run(expect=2).stderr
