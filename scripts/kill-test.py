#!/usr/bin/env python3
"""Kills a run at each of its writes in turn, reruns it, and checks promises 5 and 6.

Agents are scripted, and GitHub is the test server. Run it with the virtual environment that
scripts/test makes: .venv/bin/python scripts/kill-test.py
"""

import argparse
import os
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.environment import isolate
from tests.support.kill_scenarios import SCENARIOS
from tests.support.kills import DAMAGE, ISSUE, Trial, attempt

FORGES = dict.fromkeys(SCENARIOS, ("local", "github")) | {ISSUE: ("github", "gitea")}


def try_one(trial: Trial) -> tuple[int, bool]:
    """How many writes it reached, and whether it broke a promise."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return len(attempt(trial, Path(folder))), False
        except AssertionError:
            print(f"\nFAILED {traceback.format_exc()}", flush=True)
            return trial.die_at or 0, True


def sweep(scenario: str, forge: str, every: int, pool: ThreadPoolExecutor) -> int:
    """How many trials failed."""
    writes, broken = try_one(Trial(scenario, forge, None))
    damages = ["none"] if scenario == ISSUE else list(DAMAGE)
    trials = [
        Trial(scenario, forge, at, jobs_too, damages[(at + jobs_too) % len(damages)])
        for at in range(1, writes + 1, every)
        for jobs_too in (False, True)
    ]
    results = list(pool.map(try_one, trials))
    # The writes differ a little each time, so a run may end before its last ones.
    pairs = zip(trials, results, strict=True)
    kills = sum(reached >= (trial.die_at or 0) for trial, (reached, _) in pairs)
    failed = sum(fault for _, fault in results) + broken
    print(f"{scenario} on {forge}: {writes} writes, {kills} kills, {failed} failed", flush=True)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=list(FORGES), action="append")
    parser.add_argument("--forge", choices=["local", "github", "gitea"], action="append")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth write")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="trials at a time")
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        isolate(Path(scratch))
        for scenario in options.scenario or FORGES:
            for forge in FORGES[scenario]:
                if forge in (options.forge or [forge]):
                    failures += sweep(scenario, forge, options.every, pool)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
