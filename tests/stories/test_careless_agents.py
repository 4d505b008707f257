"""Whatever an agent or `setup` does with git, the PR holds the agent's edits and no others."""

import pytest

from tests.support.project import pr
from tests.support.repo import Repo

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_pr(project):
    project.without_gates()
    project.plan(pr("a"))


@pytest.fixture
def teammate(project, tmp_path):
    """Their clone of the project's `origin`."""
    project.repo.git("clone", "--quiet", "--bare", ".", tmp_path / "origin.git")
    project.repo.git("remote", "add", "origin", tmp_path / "origin.git")
    project.repo.git("clone", "--quiet", tmp_path / "origin.git", tmp_path / "teammate")
    return Repo(tmp_path / "teammate")


@pytest.mark.parametrize(
    "script",
    [
        "git pull --rebase origin main; usual",
        "git switch wip; git checkout -B feature/a; usual",
        "git fetch; git checkout origin/main; usual",
        "usual; git add -A; git commit -m Mine; git merge --no-edit wip",
        "git commit --allow-empty -m X; git merge --no-commit wip; usual",
        "usual; git worktree add .worktrees/base main",
    ],
)
def test_other_peoples_commits_do_not_land_as_its_work(project, teammate, script):
    teammate.commit({"theirs.txt": "x"})
    teammate.git("push", "--quiet")
    project.repo.git("switch", "--create", "wip")
    project.repo.commit({"private.txt": "x"})
    project.repo.git("switch", "main")
    project.agent("implement", script)

    project.run()

    assert project.repo.files() == ["README.md", "a.txt"]


def test_a_repair_that_pulls_keeps_the_earlier_work_and_its_own(project, teammate):
    teammate.commit({"theirs.txt": "x"})
    teammate.git("push", "--quiet")
    project.plan(pr("a", criteria=["Test command: `grep -q fixed a.txt`"]))
    project.agent("repair", "git pull --rebase origin main; echo fixed >> a.txt")

    project.run()

    assert project.repo.files() == ["README.md", "a.txt"]
    assert project.repo.read("a.txt") == "a\nfixed" and len(project.calls()) == 2


def test_amending_the_bases_last_commit_is_an_edit(project):
    project.repo.commit({"a.txt": "first\n"})
    project.agent("implement", "echo second > a.txt; git commit --all --amend --no-edit")

    project.run()

    assert project.repo.read("a.txt") == "second" and len(project.calls()) == 1


def test_a_repair_may_begin_again_on_a_branch_of_its_own(project):
    project.settings(verify="test ! -e bad.txt")
    project.agent("implement", "usual; touch bad.txt")
    project.agent("repair", "git switch -c redo; git reset --soft main; git rm -f bad.txt")

    project.run()

    assert project.repo.files() == ["README.md", "a.txt"]


@pytest.mark.parametrize("way", ["url.file://{}/.pushInsteadOf", "remote.origin.pushurl"])
def test_no_setting_of_the_users_lets_it_push(project, teammate, tmp_path, way):
    origin = Repo(tmp_path / "origin.git")
    target = origin.path if "pushurl" in way else f"{tmp_path}/"
    project.repo.git("config", "--global", way.format(tmp_path), target)
    project.agent("implement", "usual; git add -A; git commit -m X; ! git push origin HEAD:main")

    project.run()

    assert origin.subjects() == ["Start"]


def test_a_deletion_outside_a_sparse_checkout_counts(project):
    project.repo.commit({"in/a": "1", "out/a": "2", "out/b": "3"})
    project.repo.git("sparse-checkout", "set", "in", "docs")
    project.agent("implement", "git sparse-checkout add out; rm out/a")

    project.run()

    assert project.repo.files() == ["README.md", "in/a", "out/b"]


def test_a_mode_that_only_the_index_holds_counts(project):
    project.repo.commit({"run.sh": "true\n"})
    project.repo.git("config", "core.fileMode", "false")
    project.agent("implement", "git update-index --chmod=+x run.sh")

    project.run()

    assert project.repo.git("ls-tree", "main", "run.sh").startswith("100755")


def test_every_job_has_what_setup_fetches(project, teammate):
    teammate.git("tag", "v1")
    teammate.git("push", "--quiet", "--tags")
    project.settings(setup="git fetch --tags", verify="git describe --tags")
    project.plan(pr("a", criteria=["Test command: `git describe --tags --long`"]))

    project.run()

    assert len(project.calls()) == 1 and project.repo.git("tag") == ""
