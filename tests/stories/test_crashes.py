"""Any instant is a safe place to die. A seeded sample of what scripts/kill-test.py does in full."""

import random
import shlex
import shutil
import subprocess

import pytest

from tests.support.kills import DAMAGE, Trial, attempt
from tests.support.programs import need
from tests.support.project import PLAN, pr
from tests.support.repo import Repo

BWRAP = shutil.which("bwrap")
SHARES = random.Random(5).sample(range(1, 100), 12)  # how far through the run, in percent


@pytest.mark.parametrize(("forge", "shares"), [("local", SHARES[:8]), ("github", SHARES[8:])])
@pytest.mark.slow
def test_a_rerun_finishes_what_a_kill_cut_short(tmp_path, forge, shares):
    writes = len(attempt(Trial("prs", forge, None), tmp_path / "whole"))
    for n, share in enumerate(shares):
        damage = list(DAMAGE)[n // 2 % len(DAMAGE)]
        trial = Trial("prs", forge, writes * share // 100, jobs_too=n % 2 == 0, damage=damage)
        assert len(attempt(trial, tmp_path / str(n))) >= min(trial.die_at, writes * 0.8)


def test_merged_work_is_found_by_its_trailer_when_all_state_is_gone(project, home):
    project.without_gates()
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.run("--no-merge", expect=3)
    project.cli("approve", project.inbox()[0]["id"])
    project.run("--no-merge", expect=3)
    (project.path / PLAN / "state.json").unlink()
    project.env["XDG_STATE_HOME"] = str(home / "elsewhere")

    project.run()

    assert project.merged() == ["a", "b"] and len(project.calls()) == 2


def test_state_json_alone_is_enough_in_a_fresh_clone(project, tmp_path):
    project.without_gates()
    project.plan(pr("a"), pr("b", depends_on=["a"], criteria=["Test command: `ls fixed`"]))
    project.run(expect=1)
    project.repo.git("add", "docs", "autopilot.yaml")
    project.repo.git("commit", "--message", "The plan so far")
    project.repo.git("clone", "--single-branch", "--no-local", ".", tmp_path / "clone")
    project.agent("repair", "touch fixed")

    project.cli("retry", PLAN, "b", "--run", cwd=tmp_path / "clone")

    assert project.merged(Repo(tmp_path / "clone")) == ["a", "b"]
    assert len(project.calls("implement", "a")) == 1


def test_a_full_disk_stops_the_run_and_loses_nothing(project, tmp_path):
    """The state folder, with its worktrees, is a real file system of 2 MB that the agent fills."""
    bwrap, disk = need(BWRAP, "bubblewrap"), tmp_path / "disk"
    disk.mkdir()
    project.without_gates()
    project.plan(pr("a"))
    fill = f"touch half; cat /dev/zero > {disk}/filler; exit"
    project.agent("implement", f"if [ $N = 1 ]; then {fill}; fi; ls half && usual")
    run = f"autopilot run {shlex.quote(PLAN)}; echo status $?"
    script = f"export XDG_STATE_HOME={disk}; {run}; rm {disk}/filler; {run}"

    ran = subprocess.run(
        [bwrap, "--dev-bind", "/", "/", "--size", "2000000", "--tmpfs", disk, "bash", "-c", script],
        cwd=project.path,
        capture_output=True,
        text=True,
    )

    said = ran.stdout + ran.stderr
    assert [line for line in said.splitlines() if line.startswith("status")] == [
        "status 3",
        "status 0",
    ], said
    assert "No space left" in said and "Traceback" not in said
    assert {"a.txt", "half"} <= set(project.repo.files())
