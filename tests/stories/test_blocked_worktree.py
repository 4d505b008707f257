"""Nothing that a person leaves in a blocked PR's worktree is destroyed."""

import shutil
from pathlib import Path

import pytest

from tests.support.project import PLAN, pr
from tests.support.repo import Repo


def blocked(project):
    """The PR's worktree, in which a person has just fixed it."""
    project.without_gates()
    project.plan(pr("a", criteria=["Test command: `test -f fixed`"]))
    project.run(expect=1)
    worktree = Repo(project.record("a")["worktree"])
    worktree.commit({"fixed": ""})
    return worktree


@pytest.fixture
def library(project, tmp_path):
    library = Repo.create(tmp_path / "library")
    project.repo.git("config", "--global", "protocol.file.allow", "always")
    project.repo.git("submodule", "add", library.path, "lib")
    project.repo.git("commit", "--message", "Add the library")
    return library


@pytest.mark.slow
def test_retry_is_refused_until_submodule_edits_and_a_nested_repository_are_safe(project, library):
    worktree = blocked(project)
    lib, nested = Repo(worktree.path / "lib"), Repo.create(worktree.path / "nested")
    lib.write({"README.md": "mine\n"})

    assert "Kept" in project.cli("clean", "--worktrees").stdout
    said = project.cli("retry", PLAN, "a", "--run", expect=3).stdout
    assert "edits in the submodule lib" in said and "the nested repository nested/" in said

    lib.git("commit", "--all", "--message", "Mine")
    shutil.rmtree(nested.path / ".git")
    assert "not pushed" in project.run(expect=3).stdout

    lib.git("push", "origin", "HEAD:refs/heads/mine")
    project.run()
    assert project.repo.tip("main:lib") == library.tip("mine")
    assert "nested/README.md" in project.repo.files()


@pytest.mark.slow
def test_a_merge_by_hand_keeps_a_worktree_that_holds_a_nested_repository(project):
    worktree = blocked(project)
    nested = Repo.create(worktree.path / "nested")
    project.cli("skip", PLAN, "a")
    project.repo.git("merge", "feature/a")

    project.cli("retry", PLAN, "a", "--run")

    assert project.statuses() == {"a": "merged"} and nested.subjects() == ["Start"]


@pytest.mark.parametrize(
    "command",
    [("retry", PLAN, "a", "--run"), pytest.param(("clean", "--worktrees"), marks=pytest.mark.slow)],
)
def test_ignored_files_and_commits_on_a_detached_head_are_saved(project, command):
    project.repo.commit({".gitignore": "notes/\nnode_modules/\n.env\n"})
    project.repo.write({".env": "A=1\n"})
    project.settings(copy=[".env"])
    worktree = blocked(project)
    worktree.write({"notes/todo": "mine\n", "node_modules/x": ""})
    worktree.git("switch", "--detach")
    experiment = worktree.commit({"experiment": ""})
    worktree.git("switch", "feature/a")

    said = project.cli(*command).stdout

    folder = Path(said.partition("its worktree are kept in ")[2].splitlines()[0])
    assert [file for file in folder.rglob("*") if file.is_file()] == [folder / "notes/todo"]
    assert project.repo.tip(f"refs/autopilot/rescued/{experiment}") == experiment
    assert not worktree.path.exists()


def test_files_that_only_seem_changed_in_it_stay_out_of_the_pr(project):
    project.repo.commit({"dos.txt": "a\r\n"})
    start = project.repo.commit({".gitattributes": "*.txt text\n"})
    (blocked(project).path / "dos.txt").touch()

    project.cli("retry", PLAN, "a", "--run")

    assert project.repo.git("diff", "--name-only", start, "main").split() == ["a.txt", "fixed"]
