import os

import pytest

from autopilot.git import command, stale_locks
from autopilot.git.command import GitError
from autopilot.git.repository import Repository


@pytest.fixture
async def killed(repo, monkeypatch):
    """A repository in which git was killed while it held the locks of a deletion."""
    monkeypatch.setattr(stale_locks, "_ENDS_WITHIN", 0)
    monkeypatch.setattr(command, "_WAITS", ())
    repository = Repository(repo.path)
    await repository.pin_ref("job/a", repo.tip())
    hook = repo.path / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nkill -9 $PPID\n")
    hook.chmod(0o755)
    with pytest.raises(GitError):
        await repository.unpin_refs("job")
    hook.unlink()
    assert (repo.path / ".git/packed-refs.lock").exists()
    return repository


async def test_the_locks_of_a_killed_deletion_are_cleared_by_the_next(repo, killed):
    await killed.unpin_refs("job")
    assert repo.git("for-each-ref", "refs/autopilot") == ""
    assert list((repo.path / ".git").rglob("*.lock")) == []


@pytest.mark.parametrize("seconds_later", [-60, 60])
async def test_a_lock_from_another_time_is_not_ours_to_remove(repo, killed, seconds_later):
    lock = repo.path / ".git/packed-refs.lock"
    os.utime(lock, (0, lock.stat().st_mtime + seconds_later))
    with pytest.raises(GitError, match="File exists"):
        await killed.unpin_refs("job")
    assert lock.exists()
