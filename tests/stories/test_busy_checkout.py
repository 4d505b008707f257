"""A PR lands on the local forge while the user is running git."""

import subprocess

import pytest

from autopilot.forges import local_fast_forward
from autopilot.forges.local_pulls import LocalPulls
from autopilot.git.repository import Repository
from tests.support import dying
from tests.support.project import PLAN, pr
from tests.support.repo import Repo
from tests.support.waiting import wait_for

slow = pytest.mark.slow


@pytest.fixture
def project(project):
    project.without_gates()
    project.settings(base="main")
    project.plan(pr("a"))
    return project


def pause(project):
    """A shell command that waits for the test."""
    marks = project.desk / "marks"
    return f"touch {marks}/paused; until [ -e {marks}/go-on ]; do sleep 0.02; done"


def land_during(project, repo, *command):
    """Runs the plan up to its merge while that git command is paused, and then lets both end."""
    start = project.repo.tip()
    project.agent("implement", "reach working; await paused; usual")
    run = project.start("run", PLAN)
    project.reached("working")
    pulls = LocalPulls(Repository(project.path.resolve()).home)
    with subprocess.Popen(["git", *command], cwd=repo.path) as theirs:
        try:
            wait_for(lambda: (pull := pulls.get(1)) and pull.landing)
            project.cli("status")  # time enough for a merge that did not wait
            waited = project.repo.tip() == start
        finally:
            project.release("go-on")
    project.finish(run)
    assert theirs.returncode == 0 and project.merged() == ["a"]
    assert repo.git("status", "--short", "--untracked-files=no") == ""
    return waited


def with_a_slow_file(project):
    """It differs between main and `other`. Returns the options that make its checkout slow."""
    repo = project.repo
    repo.commit({".gitattributes": "big filter=slow\n", "big": "main\n"})
    repo.git("switch", "--create", "other")
    repo.commit({"big": "other\n"})
    return "-c", f"filter.slow.smudge={pause(project)}; cat"


def test_a_merge_waits_for_a_slow_switch_to_the_base(project):
    slowly = with_a_slow_file(project)
    assert land_during(project, project.repo, *slowly, "switch", "main")
    assert (project.path / "a.txt").exists()


@slow
def test_a_merge_waits_for_a_switch_to_the_base_in_another_worktree(project, tmp_path):
    slowly = with_a_slow_file(project)
    project.repo.git("worktree", "add", "--detach", tmp_path / "theirs")
    assert land_during(project, Repo(tmp_path / "theirs"), *slowly, "switch", "main")


@slow
def test_a_switch_away_from_the_base_takes_nothing_of_the_merge_along(project):
    slowly = with_a_slow_file(project)
    project.repo.git("switch", "main")
    assert land_during(project, project.repo, *slowly, "switch", "other")
    assert "a.txt" not in project.repo.files("other")


@slow
@pytest.mark.parametrize("flags", [["--all"], []])
def test_a_commit_whose_editor_is_open_goes_first(project, flags):
    project.repo.write({"README.md": "mine\n"})
    project.repo.git("add", "README.md")
    editor = f"core.editor={pause(project)}; echo Mine >"
    assert land_during(project, project.repo, "-c", editor, "commit", *flags)
    assert project.repo.subjects()[:2] == ["Add a", "Mine"]


def test_a_branch_that_is_created_at_the_instant_of_the_merge_is_left_alone(project):
    repo = project.repo
    repo.commit({".gitattributes": "a.txt filter=switch\n"})
    # The filter runs as the merge writes the file. This is all that `git switch --create` does.
    switch = "git branch mine && git symbolic-ref HEAD refs/heads/mine"
    repo.git("config", "filter.switch.smudge", f'[ "$PWD" != {repo.path} ] || {{ {switch}; }}; cat')
    start = repo.tip()

    project.run()

    assert project.merged() == ["a"] and repo.tip("mine") == repo.tip("HEAD") == start
    assert repo.git("status", "--short", "--untracked-files=no") == ""


@slow
def test_an_unfinished_revert_is_left_to_its_owner(project):
    project.repo.commit({"mine": ""})
    project.repo.git("revert", "--no-commit", "HEAD")
    assert "A revert is unfinished" in project.run(expect=3).stdout

    project.repo.git("commit", "--no-edit")
    project.run()


@slow
@pytest.mark.parametrize("write", ["git read-tree", "file index"])
def test_a_rerun_releases_the_lock_of_a_run_that_was_killed_in_a_merge(project, write):
    for number in range(1, 20):  # jobs may make such writes too
        status, *_ = dying.run(project, "run", PLAN, die_at=number, counting=write)
        if (project.path / ".git/index.lock").exists() or status == 0:
            break
    assert (project.path / ".git/index.lock").exists()

    project.run()

    assert project.merged() == ["a"] and not list((project.path / ".git").glob("index.*"))
    assert project.repo.git("status", "--short", "--untracked-files=no") == ""


async def test_a_lock_that_nobody_holds_is_named_and_never_removed(repo, monkeypatch):
    monkeypatch.setattr(local_fast_forward, "_PATIENCE", 0)
    old, new = repo.tip(), repo.git("commit-tree", "-p", "main", "-m", "Next", "main^{tree}")
    repo.write({".git/index.lock": ""})

    with pytest.raises(local_fast_forward.Halt, match=r"index\.lock exists") as raised:
        await local_fast_forward.FastForward(Repository(repo.path))("main", old, new)

    assert raised.value.stop.kind == "person"
    assert repo.tip() == old and (repo.path / ".git/index.lock").exists()
