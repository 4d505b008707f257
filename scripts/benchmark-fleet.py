#!/usr/bin/env python3
"""Measures how a fleet scales, what a job costs, and how soon a dead worker's job moves.

All runs on this machine: Temporal's development server, a bare repository as the remote, and real
`autopilot worker` processes whose scripted agent sleeps and writes one file. It prints a table
for docs/performance.md, takes about three minutes, and exits 1 if a target is missed. Run it with
the virtual environment that scripts/test makes: .venv/bin/python scripts/benchmark-fleet.py
"""

import argparse
import asyncio
import itertools
import os
import platform
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from autopilot.engine.project import open_project
from autopilot.jobs.job import AgentCall, CommitSpec, Job, JobResult, OnProgress, Progress
from autopilot.temporal.runner import TemporalRunner
from tests.support.environment import isolate
from tests.support.repo import Repo
from tests.support.temporal import PROGRAM, DevServer, WorkerProcess, clone, share
from tests.support.waiting import eventually

JOBS, SECONDS, WORKERS, SLOTS, ROUND_TRIPS = 32, 5, 4, 2, 11
LEAST_SPEED_UP, MOST_OVERHEAD, LONGEST_FAILOVER = 3.2, 1.5, 60
AGENT = {"kind": "command", "argv": ["sh", "-c", 'sleep "$(cat)"; echo done > work.txt']}

Row = tuple[str, str, str, bool]  # what, the figure, its target, and whether that is met


class Bench:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack, self._numbers = folder, stack, itertools.count()
        server = DevServer(folder)
        stack.callback(server.kill)
        self._settings = {"runner": server.runner(), "agents": {"sleeper": AGENT}}
        self.repo = Repo.create(folder / "run")
        self.repo.write({"autopilot.yaml": yaml.safe_dump(self._settings)})
        self._origin, self._tip = share(self.repo, folder / "origin.git"), self.repo.tip()
        self.workers: dict[str, WorkerProcess] = {}

    def grow_to(self, workers: int) -> None:
        for name in (f"worker-{n}" for n in range(len(self.workers), workers)):
            worker = WorkerProcess(clone(self._origin, self._folder / name), self._settings, SLOTS)
            self._stack.callback(worker.close)
            self.workers[name] = worker
        for worker in self.workers.values():
            worker.said("takes jobs")

    async def sleep(
        self, runner: TemporalRunner, seconds: float, tell: OnProgress = lambda _: None
    ) -> JobResult:
        job = Job(
            id=f"benchmark/job-{next(self._numbers)}/implement",
            commit=self._tip,
            work=AgentCall(agent="sleeper", role="task", task="", prompt=str(seconds), request={}),
            keep=CommitSpec(message="Sleep", parents=(self._tip,)),
            timeout=300,
        )
        result = await runner.run(job, tell)
        if not (result.accepted and result.commit):
            sys.exit(f"{job.id} failed: {result}")
        return result

    async def time(self, runner: TemporalRunner, jobs: int, seconds: float) -> float:
        began = time.monotonic()
        await asyncio.gather(*(self.sleep(runner, seconds) for _ in range(jobs)))
        return time.monotonic() - began

    async def failover(self, runner: TemporalRunner) -> float:
        """From `kill -9` until the run sees the job on another worker."""
        seen: list[Progress] = []
        job = asyncio.create_task(self.sleep(runner, SECONDS, seen.append))
        first = await eventually(lambda: seen and seen[-1].worker)
        self.workers[first.rpartition(":")[2]].kill()
        killed = time.monotonic()
        await eventually(lambda: seen[-1].worker not in (None, first))
        seconds = time.monotonic() - killed
        await job
        return seconds


async def measure(bench: Bench) -> list[Row]:
    runner = TemporalRunner(await open_project(bench.repo.path))
    bench.grow_to(1)
    alone = await bench.time(runner, JOBS, SECONDS)
    bench.grow_to(WORKERS)
    together = await bench.time(runner, JOBS, SECONDS)
    trip = statistics.median([await bench.time(runner, 1, 0) for _ in range(ROUND_TRIPS)])
    moved = await bench.failover(runner)
    await runner.close()

    speed_up, overhead = alone / together, together * WORKERS * SLOTS / JOBS - SECONDS
    batch = f"{JOBS} jobs of {SECONDS} s on"
    return [
        (f"{batch} 1 worker of {SLOTS} slots", f"{alone:.1f} s", "", True),
        (f"{batch} {WORKERS} workers of {SLOTS} slots", f"{together:.1f} s", "", True),
        ("Speed-up", f"{speed_up:.2f}", f"at least {LEAST_SPEED_UP}", speed_up >= LEAST_SPEED_UP),
        under(
            f"Overhead per job: slot time less sleep, on {WORKERS} workers", overhead, MOST_OVERHEAD
        ),
        under(
            f"Overhead per job: an empty one alone, median of {ROUND_TRIPS}", trip, MOST_OVERHEAD
        ),
        under("From `kill -9` of a worker until another has its job", moved, LONGEST_FAILOVER),
    ]


def under(what: str, seconds: float, limit: float) -> Row:
    return what, f"{seconds:.2f} s", f"under {limit} s", seconds < limit


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not PROGRAM.exists():
        sys.exit("temporal is not installed: run scripts/install-test-tools")
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        isolate(Path(scratch))
        rows = asyncio.run(measure(Bench(Path(scratch), stack)))
    print("| Measure | Result | Target |\n|---|---|---|")
    for what, figure, target, met in rows:
        print(f"| {what} | {figure} | {target}{'' if met else ' (missed)'} |")
    machine = f"{platform.system()} {platform.machine()} with {os.cpu_count()} cores"
    print(f"\nMeasured on {machine}, at a load average of {load:.1f} beforehand.")
    return 0 if all(met for *_, met in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
