"""skip, cancel, retry, signals, and edits to state.json."""

import json
import signal

import psutil
import pytest

from tests.support.project import PLAN, pr
from tests.support.repo import Repo
from tests.support.waiting import wait_for

HALF_THEN_REST = """
if [ $N = 1 ]; then echo half > half.txt; echo $$ > $DESK/pid; reach working; await go; fi
test -f half.txt && usual
"""


@pytest.fixture(autouse=True)
def _no_gates(project):
    project.without_gates()


def agent_lives(project):
    return psutil.pid_exists(int((project.desk / "pid").read_text()))


def edit_state(project, id, **keys):
    state = project.state()
    state["prs"][id] |= keys
    project.repo.write({f"{PLAN}/state.json": json.dumps(state)})


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "cancel after the run died"])
def test_stopping_ends_the_agent_and_keeps_its_edits(project, how):
    project.plan(pr("a"))
    project.agent("implement", HALF_THEN_REST)
    run = project.start("run", PLAN)
    project.reached("working")

    if how == "ctrl-c":
        run.send_signal(signal.SIGINT)
    else:
        if how != "cancel":
            run.kill()
        project.cli("cancel", "story")
    project.finish(run, expect=None if "died" in how else 130)

    assert not agent_lives(project)
    assert (Repo(project.record("a")["worktree"]).path / "half.txt").exists()
    project.cli("resume")
    assert "cut short" in project.prompt("implement", "a", 2)
    assert {"a.txt", "half.txt"} <= set(project.repo.files())
    assert project.record("a")["retry_count"] == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_agent_that_outlives_its_run_is_adopted(project, number):
    project.plan(pr("a"))
    project.agent("implement", HALF_THEN_REST)
    first = project.start("run", PLAN)
    project.reached("working")
    project.run(expect=4)
    first.send_signal(number)
    first.wait()
    assert agent_lives(project)

    second = project.start("run", PLAN)
    project.release("go")
    project.finish(second)

    assert project.calls() == [("implement", "a")] and project.merged() == ["a"]


def test_skip_and_retry_reach_a_running_plan(project):
    project.plan(pr("a"), pr("b", depends_on=["a"]), pr("c"))
    project.agent("implement", HALF_THEN_REST, task="a")
    project.agent("implement", "echo at work; await end; usual", task="c")
    run = project.start("run", PLAN)
    project.reached("working")

    project.cli("skip", "story", "a")
    wait_for(lambda: project.statuses()["b"] == "skipped")
    assert not agent_lives(project)
    assert "Retry that instead" in project.cli("retry", "story", "b", expect=2).stderr
    assert "at work" in project.cli("logs", "story", "c").stdout

    project.cli("retry", "story", "a", "--note", "Mind the gap")
    project.release("end")
    project.finish(run)

    assert "Mind the gap" in project.prompt("implement", "a", 2)
    assert sorted(project.merged()) == ["a", "b", "c"]


def test_pending_on_a_blocked_pr_means_retry_and_adopts_a_commit(project):
    project.plan(pr("a", criteria=["Test command: `ls fix`"]), pr("b", depends_on=["a"]))
    project.run(expect=1)
    Repo(project.record("a")["worktree"]).commit({"fix": ""})
    edit_state(project, "a", status="pending", ticket="X-1")

    project.run()

    assert project.merged() == ["a", "b"] and project.record("a")["ticket"] == "X-1"


def test_merged_is_confirmed_before_it_is_believed(project):
    project.plan(pr("a", criteria=["Test command: `ls fix`"]), pr("b", depends_on=["a"]))
    project.run(expect=1)
    edit_state(project, "a", status="merged")

    project.run(expect=1)
    assert project.statuses() == {"a": "blocked", "b": "skipped"}

    project.repo.git("merge", "--ff-only", "feature/a")
    project.repo.commit({"fix": ""})
    edit_state(project, "a", status="merged")
    project.run()
    assert project.statuses() == {"a": "merged", "b": "merged"}
    assert project.repo.worktrees() == []


def test_a_conflict_that_the_base_would_win_is_no_sign_of_a_merge(project):
    project.plan(pr("a", files=["README.md"], criteria=["Test command: `ls fix`"]))
    project.agent("implement", "rm README.md")
    project.run(expect=1)
    project.repo.commit({"README.md": "Still here\n"})
    edit_state(project, "a", status="merged")

    project.run(expect=1)

    assert project.statuses() == {"a": "blocked"}


def test_clean_removes_logs_but_never_unsaved_work(project):
    other = "docs/loops/2026-01-02_other"
    project.plan(pr("a", criteria=["Test command: `false`"]))
    project.plan(pr("z"), folder=other)
    project.run(expect=1)
    project.cli("run", other)
    worktree = Repo(project.record("a")["worktree"])
    worktree.write({"unsaved": "mine"})

    said = project.cli("clean", "--worktrees").stdout

    assert f"Removed the logs of {other}" in said and f"Kept {worktree.path}" in said
    assert (worktree.path / "unsaved").exists()
    assert "no logs" in project.cli("logs", other).stdout
    assert "implement by scripted" in project.cli("logs", PLAN).stdout
