"""Measures the figures of docs/limits.md, on Linux, with a scripted agent.

.venv/bin/python scripts/measure-limits.py memory
.venv/bin/python scripts/measure-limits.py writes 40 2000
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from autopilot.storage.state_paths import RepoStateDir
from tests.support.environment import isolate
from tests.support.project import PLAN, Project, pr
from tests.support.repo import Repo

CAPPED = ["bash", "-c", 'ulimit -v 1000000; exec "$@"', "-"]
AUTOPILOT = [sys.executable, "-m", "autopilot"]
CSV = "seq 99999999 | head -c {}000000 > data.csv"
# What the base has, and what the agent does.
CHANGES = {
    "One line": ("", "usual"),
    "A 30 MB CSV": ("", CSV.format(30)),
    "One line of 30 MB": ("", "head -c 30000000 /dev/zero | tr '\\0' x > bundle.js"),
    "Six binary files of 30 MB": ("", "for n in $(seq 6); do head -c 30M /dev/urandom > $n; done"),
    "20,000 files of 1 kB": ("", "for n in $(seq 20000); do printf '%1000s' $n > $n; done"),
    "A 30 MB file rewritten": (CSV.format(30), "sed -i 's/1/2/' data.csv"),
    "A line added to a 150 MB file": (CSV.format(150), "echo 1 >> data.csv"),
    "A 100 MB CSV, refused and repaired": ("", f"usual; {CSV.format(100)}"),
}


def new_project(folder: Path) -> Project:
    project = Project(Repo.create(folder / "project"), folder / "desk")
    project.without_gates()
    return project


def memory(folder: Path) -> None:
    for number, (name, (base, edit)) in enumerate(CHANGES.items()):
        project = new_project(folder / str(number))
        if base:
            script = f"{base}; git add data.csv; git commit --quiet --message Data"
            subprocess.run(["bash", "-c", script], cwd=project.path, check=True)
        project.plan(pr("a", files=None))
        project.agent("implement", edit)
        project.agent("repair", "rm data.csv")
        began, run = time.monotonic(), project.start_program(CAPPED + AUTOPILOT, "run", PLAN)
        _, status, usage = os.wait4(run.pid, 0)
        peak, seconds = usage.ru_maxrss / 1000, time.monotonic() - began
        print(f"{name}: {peak:.0f} MB, {seconds:.0f} s, status {status}", flush=True)
        print(f"  history: {history_bytes(project) / 1e3:,.1f} kB", flush=True)


def writes(folder: Path, count: int) -> None:
    project = new_project(folder / str(count))
    project.plan(*(pr(f"pr{number}") for number in range(count)))
    began, run = time.monotonic(), project.start("run", PLAN)
    os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)  # its counters last until it is reaped
    io = dict(line.split(": ") for line in Path(f"/proc/{run.pid}/io").read_text().splitlines())
    project.finish(run)
    each, seconds = int(io["wchar"]) / count / 1e6, time.monotonic() - began
    print(f"{count} PRs: {each:.2f} MB for each, in {seconds:.0f} s", flush=True)
    print(f"  of which history: {history_bytes(project) / count / 1e3:.1f} kB", flush=True)


def history_bytes(project: Project) -> int:
    files = RepoStateDir(project.path).runs.glob("*/history/*/*/*")
    return sum(file.stat().st_size for file in files)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        if sys.argv[1:] == ["memory"]:
            memory(Path(scratch))
        for count in sys.argv[2:]:
            writes(Path(scratch), int(count))
