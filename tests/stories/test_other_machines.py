"""The oldest git that is allowed, and macOS's paths as far as Linux can stand in for them."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from autopilot.actions.doctor import diagnose
from autopilot.actions.schedules import add_schedule
from autopilot.agents.codex.project import provide_project
from autopilot.storage.state_paths import RepoStateDir
from tests.support.manual import ROOT
from tests.support.programs import TOOLS, need
from tests.support.project import PLAN, Project, pr
from tests.support.repo import Repo

UNQUOTED = "test -f $(pwd -P)/README.md"  # as $(CURDIR) in a Makefile


@pytest.mark.slow
def test_the_oldest_git_takes_plans_to_merged(repo, tmp_path):
    git = need(TOOLS / "oldest-git/bin/git", "git 2.38")
    [floor] = re.findall(r"git (\d+\.\d+)\+", (ROOT / "README.md").read_text())
    assert f"version {floor}." in subprocess.check_output([git, "version"], text=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(git)
    project = Project(repo, tmp_path / "desk", {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    project.plan(pr("a"), pr("b"), pr("c", depends_on=["a"]))
    project.agent("implement", "usual; echo $AUTOPILOT_TASK > both.txt")  # a conflict
    project.agent("repair", "echo settled $N $AUTOPILOT_TASK > both.txt")

    assert f"✓ git version {floor}." in project.cli("doctor").stdout
    project.run("--stack")
    project.cli("demo", tmp_path / "demo")

    assert sorted(project.merged()) == ["a", "b", "c"] and project.calls("repair")
    assert len(project.merged(Repo(tmp_path / "demo"))) == 4


@pytest.fixture
def on_a_mac(project, home, monkeypatch):
    state = str(home / "Library/Application Support")
    project.env["XDG_STATE_HOME"] = state
    monkeypatch.setenv("XDG_STATE_HOME", state)
    project.without_gates()
    project.settings(verify=UNQUOTED)
    project.plan(pr("a", criteria=["Test command: `test -f fixed`"]))
    return project


def test_a_space_in_the_state_folder_does_not_reach_a_build_or_a_persons_worktree(on_a_mac):
    project = on_a_mac
    project.run(expect=1)
    worktree = Path(project.record("a")["worktree"])
    (worktree / "fixed").touch()

    project.cli("retry", "story", "a", "--run", cwd=worktree)

    assert project.merged() == ["a"] and " " not in str(worktree) and not worktree.exists()


def test_worktrees_that_are_there_already_stay_until_they_are_gone(on_a_mac):
    project, home = on_a_mac, RepoStateDir(on_a_mac.path)
    kept = home.worktrees / "kept/old-plan/pr1"
    Repo(kept).write({"unsaved": "work"})
    provide_project(project.path, home.worktrees / "job", {})  # as a job of Codex's does

    assert "the space in that breaks" in project.cli("doctor", expect=2).stdout
    (kept / "unsaved").unlink()
    kept.rmdir()

    assert "the space in that" not in project.cli("doctor").stdout


@pytest.mark.parametrize(("folder", "warned"), [("Documents", True), ("code", False)])
async def test_a_repository_that_launchd_may_not_enter_gets_a_warning(
    project, home, monkeypatch, folder, warned
):
    project.plan(pr("a"))
    (home / folder).symlink_to(project.path.parent)
    monkeypatch.setattr("autopilot.scheduler.service.sys", type(sys)("sys"))
    for name, value in (("platform", "darwin"), ("executable", sys.executable)):
        monkeypatch.setattr(f"autopilot.scheduler.service.sys.{name}", value, raising=False)

    said = [each.text async for each in diagnose(project.path) if each.warning]
    added = await asyncio.to_thread(add_schedule, RepoStateDir(project.path), PLAN, at="in 2h")
    said += map(str, added.warnings)

    assert sum("Full Disk Access" in text for text in said) == 2 * warned
