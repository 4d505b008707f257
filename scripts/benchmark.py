#!/usr/bin/env python3
"""Prints the tables of docs/performance.md. Agents and CI are scripted.

Both sides of each ratio are taken in this one run. Run scripts/test and
scripts/install-test-tools once, and then, on a quiet machine: .venv/bin/python scripts/benchmark.py
"""

import argparse
import compileall
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from scripts.bench.against_release import commands, cost, gates, grace, jobs, polling
from scripts.bench.all_repositories import time_status_all
from scripts.bench.gated import RELEASE
from scripts.bench.night import night
from scripts.bench.ralphy import time_ralphy
from scripts.bench.rows import Rows, ratio, row
from scripts.bench.work import independent, planned, repository, time_run, time_shell_loop, timed
from tests.support.environment import isolate
from tests.support.project import PLAN
from tests.support.waiting import wait_for

UNEVEN = {"a": [], "b": [], "c": ["b"], "d": ["c"], "e": ["a", "d"]}
UNEVEN_SECONDS = {"a": 15.0, "b": 5.0, "c": 5.0, "d": 5.0, "e": 5.0}
UNEVEN_WAVES = [["a", "b"], ["c"], ["d"], ["e"]]
IMPORTS = "import apscheduler, git, github, pydantic, yaml, filelock, httpx"
REVIEWED = {"review": {"enabled": True}}


def median(*argv: object, cwd: Path) -> float:
    return statistics.median(timed(*argv, cwd=cwd) for _ in range(9))


def uneven(folder: Path, options: argparse.Namespace) -> Rows:
    naps = {f"implement.{id}": seconds for id, seconds in UNEVEN_SECONDS.items()}

    def run(name: str, *flags: str, **settings: object) -> float:
        return time_run(planned(repository(folder / name), UNEVEN, naps, **settings), *flags)

    def run_release(name: str) -> float:
        project = planned(repository(folder / name), UNEVEN, naps)
        return timed(RELEASE, "-m", "autopilot", "run", PLAN, cwd=project.path)

    pairs = [(run(f"plain-{n}"), run_release(f"release-{n}")) for n in range(5)]
    ours, theirs = ([seconds / 20 for seconds in side] for side in zip(*pairs, strict=True))
    figure, released = (f"{min(side):.3f} to {max(side):.3f}" for side in (ours, theirs))
    work = "Uneven plan, five runs: × its critical path"
    yield row(work, figure, f"release: {released}", max(ours) <= 1.08, "≤ 1.08")
    took, path = statistics.median(ours) * 20, "the critical path"
    yield ratio("… with vetting and review", run("gates", vetting=True, **REVIEWED), path, 20)
    yield ratio("… with `--waves`", run("waves", "--waves"), path, 20)
    if options.ralphy:
        theirs = time_ralphy(options.ralphy, folder / "ralphy", UNEVEN_WAVES, UNEVEN_SECONDS)
        yield ratio("… against Ralphy", took, "its time", theirs, 0.72)


def stack(folder: Path, options: argparse.Namespace) -> Rows:
    chain = {"a": [], "b": ["a"], "c": ["b"], "d": ["c"]}
    project = planned(repository(folder), chain, {"implement.*": 2, "review.*": 6}, **REVIEWED)
    took = time_run(project, "--stack")
    yield ratio("Chain of 4, `--stack`", took, "the unstacked critical path", 32, 0.55)


def queue(folder: Path, options: argparse.Namespace) -> Rows:
    project = planned(repository(folder), independent(8), verify="sleep 2", max_parallel=8)
    yield ratio("8 PRs, `verify` 2 s", time_run(project), "testing each in turn", 16, 0.5)


def many(folder: Path, options: argparse.Namespace) -> Rows:
    took, few = (time_run(planned(repository(folder / str(n)), independent(n))) for n in (200, 20))
    loop = time_shell_loop(repository(folder / "loop"), 200)
    yield ratio("200 instant PRs", took, "the shell loop", loop, 5)
    yield ratio("200 instant PRs", took, "20 of them", few, 12)


def large(folder: Path, options: argparse.Namespace) -> Rows:
    took = time_run(planned(repository(folder / "ours", 20_000), independent(20)))
    loop = time_shell_loop(repository(folder / "loop", 20_000), 20)
    yield ratio("20 PRs in 20,000 files", took, "the shell loop", loop, 0.5)


def validate(folder: Path, options: argparse.Namespace) -> Rows:
    projects = (planned(repository(folder / str(n)), independent(n)) for n in (1000, 100))
    took, few = (median("autopilot", "validate", PLAN, cwd=each.path) for each in projects)
    yield ratio("`validate` on 1,000 PRs", took, "100 of them", few, 12)


def status(folder: Path, options: argparse.Namespace) -> Rows:
    project = planned(repository(folder), independent(20))
    time_run(project)
    took = median("autopilot", "status", PLAN, cwd=project.path)
    imports = median(sys.executable, "-c", IMPORTS, cwd=project.path)
    yield ratio("`status` on 20 PRs", took, "importing seven libraries", imports, 0.75)


def repositories(folder: Path, options: argparse.Namespace) -> Rows:
    for mix in ("mostly done", "none done"):
        took, one = time_status_all(folder / mix.replace(" ", "-"), mix)
        yield ratio(f"`status --all` on 20 × 50 plans, {mix}", took, "1 × 50", one, 3)


def memory(folder: Path, options: argparse.Namespace) -> Rows:
    project = planned(repository(folder), independent(1), {"implement.*": 3})
    project.cli("schedule", "add", PLAN, "--at", "in 2h")
    started = project.start("run", PLAN)
    family = psutil.Process(started.pid)
    [nap] = wait_for(lambda: [p for p in family.children(recursive=True) if p.name() == "sleep"])
    size = nap.parent().parent().memory_info().rss / 1e6
    project.finish(started)
    yield row("A job's supervisor", f"{size:.1f} MB", "", size <= 15, "≤ 15 MB")

    daemon = psutil.Process(project.start("daemon").pid)
    try:
        time.sleep(5)
        load, size = daemon.cpu_percent(interval=30), daemon.memory_info().rss / 1e6
    finally:
        project.close()
    met = size <= 60 and load < 0.2
    yield row("Idle daemon", f"{size:.0f} MB, {load:.1f}% CPU", "", met, "≤ 60 MB, < 0.2%")


PARTS: dict[str, Callable[[Path, argparse.Namespace], Rows]] = {
    part.__name__: part
    for part in (
        *(night, jobs, gates, polling, grace, commands, cost, uneven),
        *(stack, queue, many, large, validate, status, repositories, memory),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--ralphy", type=lambda text: Path(text).resolve(), help="its program")
    parser.add_argument("--keep", type=Path, help="a new folder to work in, and to leave behind")
    options = parser.parse_args()
    compileall.compile_dir(Path(__file__).parents[1] / "autopilot", quiet=1)  # as installing does
    print("| Work | Figure | Ratio | Target |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=not options.keep)
        isolate(scratch)
        for name in options.only or PARTS:
            for line in PARTS[name](scratch / name, options):
                print(line, flush=True)


if __name__ == "__main__":
    main()
