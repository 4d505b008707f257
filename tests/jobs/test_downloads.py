"""Submodules and LFS."""

import shutil

import pytest

from autopilot.git.repository import Repository
from autopilot.git.worktrees import add_worktree, unsaved_tree
from autopilot.jobs.folder import job_folder
from autopilot.jobs.sandbox import sandbox_error
from autopilot.storage.state_paths import RepoStateDir
from tests.jobs.harness import agent, command
from tests.support.programs import need
from tests.support.repo import Repo


@pytest.fixture
def library(repo):
    """A submodule at lib/ that the user has not initialised."""
    library = Repo.create(repo.path.parent / "library", {"code": "v1\n"})
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("submodule", "add", "../library", "lib")
    repo.git("commit", "-m", "Add the library")
    repo.git("submodule", "deinit", "lib")
    return library


@pytest.mark.parametrize("sandbox", [False, True])
async def test_submodules_are_checked_out_and_reset(repo, run, library, sandbox):
    need(not (sandbox and sandbox_error()) and "/", "a working bubblewrap")
    config = (repo.path / ".git/config").read_text()
    job = agent("touch a lib/new; echo v2 > lib/code; git -C lib commit -am local", repo.tip())
    edited = await run(job, sandbox=sandbox)
    assert repo.git("diff", "--name-only", "main", edited.commit) == "a"
    patch = job_folder(RepoStateDir(repo.path), job.id) / "submodules/edits.patch"
    assert "+v2" in patch.read_text()
    assert "b/lib/new" in patch.read_text()
    assert str(patch) in edited.output
    checked = await run(command("cat lib/*", edited.commit), sandbox=sandbox)
    assert checked.stdout == "v1\n"
    assert (repo.path / ".git/config").read_text() == config


async def test_a_submodule_can_be_moved_to_a_published_commit(repo, run, library):
    newer = library.commit({"code": "v2\n"})
    result = await run(agent(f"git -C lib checkout {newer}", repo.tip()))
    assert repo.tip(f"{result.commit}:lib") == newer


async def test_a_submodule_out_of_reach_fails_setup_until_it_is_back(repo, run, library):
    away = library.path.rename(library.path.with_name("away"))
    assert (await run(command("true", repo.tip(), "away"))).ending == "setup_failed"
    away.rename(library.path)
    assert (await run(command("cat lib/code", repo.tip()))).stdout == "v1\n"


async def test_a_person_gets_submodules_too(repo, library):
    path = RepoStateDir(repo.path).worktrees / "pr1"
    await add_worktree(Repository(repo.path), path, repo.tip())
    assert (path / "lib/code").read_text() == "v1\n"


@pytest.mark.parametrize("sandbox", [False, True])
async def test_lfs_files_are_real_in_the_worktree_and_pointers_in_git(repo, run, tmp_path, sandbox):
    need(shutil.which("git-lfs"), "git-lfs")
    need(not (sandbox and sandbox_error()) and "/", "a working bubblewrap")
    repo.git("lfs", "install", "--local")
    start = repo.commit({"art/.gitattributes": "*.bin filter=lfs -text\n", "art/a.bin": "big\n"})
    result = await run(agent("cat art/a.bin art/a.bin > art/b.bin", start), sandbox=sandbox)
    assert repo.git("diff", "--name-only", start, result.commit) == "art/b.bin"
    assert repo.read("art/b.bin", result.commit).startswith("version https://git-lfs")
    checked = await run(command("cat art/b.bin", result.commit), sandbox=sandbox)
    assert checked.stdout == "big\nbig\n"
    await add_worktree(Repository(repo.path), tmp_path / "pr1", result.commit)
    assert (tmp_path / "pr1/art/b.bin").read_text() == "big\nbig\n"
    assert await unsaved_tree(Repository(repo.path), tmp_path / "pr1") is None
