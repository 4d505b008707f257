"""Git, while another run or the user adds or removes a worktree."""

import asyncio
import os
import shutil

import pytest

from autopilot.git import command
from autopilot.git.command import Git, GitError

LISTINGS = [("for-each-ref", "--format=%(worktreepath)"), ("worktree", "list")]


@pytest.fixture
def entry(repo, tmp_path):
    """What the git folder holds for somebody else's worktree."""
    repo.git("worktree", "add", "--detach", str(tmp_path / "theirs"))
    return repo.path / ".git/worktrees/theirs"


@pytest.mark.parametrize("args", LISTINGS)
async def test_a_worktree_that_goes_as_git_reads_it_fails_nothing(repo, entry, args):
    file = entry / "commondir"
    link = file.read_text()
    file.unlink()
    os.mkfifo(file)

    def remove_once_git_has_opened_it():
        with file.open("w") as pipe:
            shutil.rmtree(entry)
            pipe.write(link)

    listed, _ = await asyncio.gather(
        Git(repo.path)(*args), asyncio.to_thread(remove_once_git_has_opened_it)
    )

    assert str(repo.path) in listed and "theirs" not in listed


@pytest.mark.parametrize(
    ("args", "file", "unfinished"),
    [
        (LISTINGS[0], "commondir", ""),
        (("branch", "--force", "old", "main"), "commondir", ""),
        (("fetch", ".", "main:new"), "HEAD", "0" * 40),
    ],
)
async def test_a_worktree_that_is_being_added_is_waited_for(
    repo, entry, monkeypatch, args, file, unfinished
):
    repo.git("branch", "old")
    finished, execute, codes = (entry / file).read_text(), command.run_git, []
    (entry / file).write_text(unfinished)

    async def execute_then_finish(*arguments):
        ran = await execute(*arguments)
        codes.append(ran.code)
        (entry / file).write_text(finished)
        return ran

    monkeypatch.setattr(command, "run_git", execute_then_finish)
    await Git(repo.path)(*args)

    assert [code == 0 for code in codes] == [False, True]


async def test_a_worktree_that_stays_broken_is_named(repo, entry, monkeypatch):
    monkeypatch.setattr("autopilot.git.command._WAITS", (0,))
    (entry / "commondir").write_text("")

    with pytest.raises(GitError, match="worktrees/theirs/commondir"):
        await Git(repo.path)(*LISTINGS[0])
