"""A git error is never read as an answer."""

import subprocess
import sys

import pytest

from autopilot.git.command import GitError
from autopilot.git.repository import Repository

ABSENT = "1" * 40


def delete_object(repo, name):
    found = repo.git("rev-parse", name)
    (repo.path / ".git/objects" / found[:2] / found[2:]).unlink()


async def test_ancestry_is_answered_both_ways(repo):
    old, new, git = repo.tip(), repo.commit({"a": ""}), Repository(repo.path)
    assert [await git.is_ancestor(old, new), await git.is_ancestor(new, old)] == [True, False]
    assert [await git.contains(new, old), await git.contains(old, new)] == [True, False]


async def test_only_contains_accepts_a_commit_that_this_clone_lacks(repo):
    git = Repository(repo.path)
    assert not await git.contains(repo.tip(), ABSENT)
    with pytest.raises(GitError):
        await git.is_ancestor(ABSENT, repo.tip())
    with pytest.raises(GitError):
        await git.contains(ABSENT, repo.tip())


async def test_a_gap_in_history_is_not_read_as_no_ancestor(repo):
    old, middle, new = repo.tip(), repo.commit({"a": ""}), repo.commit({"b": ""})
    delete_object(repo, middle)
    with pytest.raises(GitError):
        await Repository(repo.path).contains(new, old)


async def test_what_is_not_there_is_none(repo):
    tip, git = repo.commit({"folder/a": "a"}), Repository(repo.path)
    repo.git("switch", "--detach")
    assert await git.resolve(ABSENT) is await git.branch_tip("missing") is None
    assert await git.current_branch() is await git.config("not.set") is None
    assert [await git.read(tip, path) for path in ("b", "folder", "folder/")] == [None] * 3


async def test_a_file_that_git_cannot_read_is_not_a_missing_file(repo):
    delete_object(repo, "HEAD:README.md")
    with pytest.raises(GitError):
        await Repository(repo.path).read(repo.tip(), "README.md")


@pytest.mark.parametrize(
    "ask",
    [
        lambda git, tip: git.resolve(tip),
        lambda git, tip: git.current_branch(),
        lambda git, tip: git.config("user.name"),
        lambda git, tip: git.read(tip, "README.md"),
        lambda git, tip: git.contains(tip, ABSENT),
    ],
)
async def test_a_broken_repository_answers_no_question(repo, ask):
    tip = repo.tip()
    (repo.path / ".git/config").write_text("[broken")
    with pytest.raises(GitError, match="bad config"):
        await ask(Repository(repo.path), tip)


def test_finding_the_checkout_does_not_load_asyncio(repo):
    script = """
import pathlib, sys
from autopilot.git.locate import find_checkout
print(find_checkout(pathlib.Path(sys.argv[1])), *{"asyncio"} & sys.modules.keys())
"""
    printed = subprocess.check_output([sys.executable, "-c", script, repo.path], text=True)
    assert printed == f"{repo.path}\n"
