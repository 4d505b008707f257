"""What a revert takes back, and what its audit makes of an agent's version."""

import asyncio

import pytest

from autopilot.git.landed_work import LandedWork
from autopilot.git.repository import Repository
from autopilot.git.undo import landing_of, undo
from autopilot.git.undo_audit import audit

TRAILER = "Autopilot-PR: plan/a"
WORK = "def export():\n    return rows\n"


def test_a_fast_forward_over_a_merge_of_the_base_takes_only_the_prs_work(repo):
    repo.git("switch", "-c", "pr")
    repo.commit({"a.txt": "a"}, f"Add a\n\n{TRAILER}")
    repo.git("switch", "main")
    repo.commit({"other.txt": "other"})
    base = repo.tip()
    repo.git("switch", "pr")
    repo.git("merge", "main", "-m", f"Add a\n\n{TRAILER}")
    head, ours = repo.tip("pr"), Repository(repo.path)

    async def files_left():
        work = LandedWork(head, base, head, TRAILER, lost=False)
        landing = await landing_of(ours, work, is_its_merge=True)
        return (await undo(ours, [(landing.before, landing.after)], head)).tree

    assert asyncio.run(files_left()) == repo.git("rev-parse", f"{base}^{{tree}}")


@pytest.mark.parametrize(
    ("steps", "taken"),
    [
        ("other 1 2 3", 3),
        ("other 1 2 3 added added", 5),
        ("1 other 2 3", 2),
        ("2 other squash", 1),
    ],
    ids=["rebased", "added to later", "one was picked earlier", "squashed after a pick"],
)
def test_a_pr_of_people_is_found_without_trailers_and_other_work_is_not(repo, steps, taken):
    base, commits = repo.tip(), {}
    repo.git("switch", "-c", "pr")
    for name in "123":
        repo.commit({name: name}, f"Add {name}")
        commits[name] = repo.tip("pr")
    repo.git("switch", "main")
    for n, step in enumerate(steps.split()):
        if step in commits:
            repo.git("cherry-pick", commits[step])
        else:
            repo.commit({f"{step}{n}": step}, step)
    work = LandedWork(repo.tip(), base, commits["3"], TRAILER, lost=False)

    landing = asyncio.run(landing_of(Repository(repo.path), work, is_its_merge=True))

    assert landing.before == repo.git("rev-parse", f"main~{taken}")


@pytest.mark.parametrize(
    ("version", "left", "lost"),
    [
        ({"a.py": "def later(): pass\n"}, (), ()),
        ({"a.py": "def later(): pass\n", "user.py": "print('adapted')\n"}, (), ()),
        ({"a.py": f"{WORK}def later(): pass\n# tidied\n"}, ("a.py",), ()),
        ({"a.py": "def later(): pass\n", "moved.py": WORK}, ("moved.py",), ()),
        ({"a.py": ""}, (), ("a.py",)),
        ({"a.py": "def later(): pass\n", "user.py": ""}, (), ("user.py",)),
    ],
    ids=["right", "adapted", "kept", "moved", "later lines lost", "later file emptied"],
)
def test_the_audit_names_work_that_is_left_and_later_work_that_is_lost(repo, version, left, lost):
    tips = [repo.tip()]
    later = {"a.py": f"{WORK}def later(): pass\n", "user.py": "export()\n"}
    for files in ({"a.py": WORK}, later, version):
        repo.commit(files)
        tips.append(repo.tip())
    before, after, base, head = tips

    found = asyncio.run(audit(Repository(repo.path), [(before, after)], base, head))

    assert (found.work_left, found.later_work_lost) == (left, lost)
