"""What a second review is shown."""

import pytest

from autopilot.git.interdiff import interdiff
from autopilot.git.repository import Repository


@pytest.fixture
def reviewed(repo):
    base = repo.commit({"shared": "one\n"})
    return base, repo.commit({"shared": "ours\n", "kept": "kept\n"})


def changed_lines(diff):
    return [line for line in diff.splitlines() if line[:1] in "+-" and line[1:2] not in "+-"]


async def test_a_rebase_hides_what_the_base_gained(repo, reviewed):
    repo.git("checkout", "-q", "--detach", reviewed[0])
    base = repo.commit({"theirs": "theirs\n"})
    same = repo.commit({"shared": "ours\n", "kept": "kept\n"})
    repaired = repo.commit({"fix": "fix\n"})
    git = Repository(repo.path)
    assert await interdiff(git, reviewed, (base, same)) == ""
    assert changed_lines(await interdiff(git, reviewed, (base, repaired))) == ["+fix"]


async def test_it_shows_how_a_conflict_was_settled(repo, reviewed):
    repo.git("checkout", "-q", "--detach", reviewed[0])
    base = repo.commit({"shared": "theirs\n"})
    head = repo.commit({"shared": "both\n", "kept": "kept\n"})
    lines = changed_lines(await interdiff(Repository(repo.path), reviewed, (base, head)))
    assert {"-ours", "-theirs", "+both"} <= set(lines) and "+kept" not in lines


async def test_a_commit_that_is_gone_is_no_error(repo, reviewed):
    assert await interdiff(Repository(repo.path), (reviewed[0], "1" * 40), reviewed) is None
