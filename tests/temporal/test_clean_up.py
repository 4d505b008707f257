"""Removing finished jobs' refs from the git remote."""

import asyncio

import pytest

from tests.jobs.harness import command, ignore

pytestmark = pytest.mark.slow


def before_each_push(repo, script):
    """Runs the script when a run connects to push. A worker's pushes are left alone."""
    repo.git("config", "remote.origin.receivepack", f"{script}; git-receive-pack")


async def test_a_failed_clean_up_does_not_hold_up_the_next_push(repo, origin, fleet, tmp_path):
    down = tmp_path / "down"
    before_each_push(repo, f"if [ -e {down} ]; then rm {down}; exit 1; fi")
    fleet.worker()
    runner = fleet.runner()
    await runner.run(command(f"touch {down}", repo.tip()), ignore)
    await runner.close()
    assert not down.exists()
    assert origin.git("for-each-ref", "refs/autopilot") == ""


async def test_two_runs_do_not_delete_the_same_refs(repo, origin, fleet, tmp_path):
    down, pushes = tmp_path / "down", tmp_path / "pushes"
    before_each_push(repo, f"if [ -e {down} ]; then exit 1; fi")
    fleet.worker()
    earlier = fleet.runner()
    await earlier.run(command(f"touch {down}", repo.tip()), ignore)
    await earlier.close()
    assert origin.git("for-each-ref", "refs/autopilot") != ""

    before_each_push(repo, f"echo push >> {pushes}")
    await asyncio.gather(fleet.runner().close(), fleet.runner().close())
    assert origin.git("for-each-ref", "refs/autopilot") == ""
    assert pushes.read_text() == "push\n"
