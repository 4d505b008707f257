"""`status --all` with 20 repositories of 50 plans each, beside one such repository."""

import os
import resource
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

from autopilot.runs.identity import RunRef
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import PLANS, RepoStateDir
from scripts.bench.work import independent, planned, repository
from tests.support.project import PLAN
from tests.support.repo import Repo

REPOSITORIES, PLANS_IN_EACH = 20, 50
# How the plans of each repository stand, over and over.
MIXES = {
    "all done": ["done"],
    "mostly done": ["done"] * 47 + ["blocked", "held", "new"],
    "none done": ["blocked", "held", "new"],
    "none started": ["new"],
}


def time_status_all(folder: Path, mix: str = "mostly done") -> tuple[float, float]:
    """CPU seconds with 20 repositories, and with one. Each is the least of seven calls."""
    with patch.dict(os.environ, XDG_STATE_HOME=str(folder / "state")):
        samples = {kind: _sample(folder / kind, kind) for kind in set(MIXES[mix])}
        for name in ("one", "many"):
            os.environ["XDG_STATE_HOME"] = str(folder / name / "state")
            for number in range(1 if name == "one" else REPOSITORIES):
                home = RepoStateDir(Repo.create(folder / name / f"project-{number}").path)
                home.create()
                for n in range(PLANS_IN_EACH):
                    _copy(samples[MIXES[mix][n % len(MIXES[mix])]], home, f"2026-01-01_plan-{n}")
    # In turns, so that a busy spell of the machine falls on both.
    pairs = [(_cpu(folder / "many"), _cpu(folder / "one")) for _ in range(7)]
    return min(many for many, _ in pairs), min(one for _, one in pairs)


def _sample(folder: Path, kind: str) -> tuple[Path, Path]:
    """The plan folder and the run's folder of a plan of three PRs that has really run."""
    project = planned(repository(folder), independent(3))
    if kind == "blocked":
        project.settings(verify="test ! -e p1.txt")
    if kind != "new":
        flags = ["--no-merge"] if kind == "held" else []
        project.run(*flags, expect={"done": 0, "blocked": 1, "held": 3}[kind])
    run = RunRef(RepoStateDir(project.path), PLAN)
    return run.path, run.folder


def _copy(sample: tuple[Path, Path], home: RepoStateDir, name: str) -> None:
    run = RunRef(home, f"{PLANS}/{name}")
    shutil.copytree(sample[0], run.path)
    if sample[1].exists():
        shutil.copytree(sample[1], run.folder)
        (run.own_copy.parent / sample[0].name).rename(run.own_copy)
        for file in (run.path / "state.json", *run.folder.glob("*.json")):
            file.write_text(file.read_text().replace(PLAN, run.name))
        spent = (sample[1].parents[1] / "spending" / f"{sample[1].name}.jsonl").read_text()
        charges = home.folder / "spending" / f"{run.folder.name}.jsonl"
        write_atomically(charges, spent.replace(sample[1].name, run.folder.name), durable=False)


def _cpu(folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = {**os.environ, "XDG_STATE_HOME": str(folder / "state")}
    argv = ["autopilot", "status", "--all"]
    subprocess.run(argv, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
