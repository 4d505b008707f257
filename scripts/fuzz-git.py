#!/usr/bin/env python3
"""Mixes a careless agent's git commands with a person's, and checks promises 3, 4 and 6.

Agents and the person are scripted, and the forge is local. Run it with the virtual environment
that scripts/test makes: .venv/bin/python scripts/fuzz-git.py
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.environment import isolate
from tests.support.fuzz import commands
from tests.support.fuzz.scenario import draw
from tests.support.fuzz.trial import Result, attempt


def try_one(seed: int, scratch: Path, keep: bool) -> Result:
    folder = scratch / str(seed)
    result = attempt(draw(seed), folder)
    if result.broken:
        print(f"\nFAILED seed {seed}\n{result}", flush=True)
    if not keep:
        shutil.rmtree(folder)
    return result


def count_commands(results: list[Result]) -> None:
    log = [entry for result in results for entry in result.commands]
    ran = Counter((who, command) for who, _, command, _ in log)
    worked = Counter((who, command) for who, _, command, status in log if status == "0")
    listed = {("agent", name) for name in commands.AGENT}
    listed |= {("person", name) for name in commands.PERSON}
    print(f"\n{'':38} ran  exited 0")
    for key in sorted(listed | set(ran)):
        print(f"{key[0]:7}{key[1]:30}{ran[key]:5}{worked[key]:10}")
    print(f"{sum(' s after ' in when for _, when, _, _ in log)} of the person's were concurrent")


def sum_up(results: list[Result]) -> bool:
    """Whether it passed. Stopping at once breaks no promise, so most runs must also be done."""
    endings = Counter(result.ending for result in results)
    broken = Counter(promise for result in results for promise in dict(result.broken))
    ended = ", ".join(f"{endings[each]} {each}" for each in ("done", "parked", "blocked"))
    print(f"\n{len(results)} runs: {ended}; {sum(each.merges for each in results)} merges")
    print("Runs that broke", ", ".join(f"promise {each}: {broken[each]}" for each in (3, 4, 6)))
    print(f"Runs that crashed or hung: {broken[7]}")
    return not broken and endings["done"] > len(results) / 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="of the first run; the rest count up")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    parser.add_argument("--keep", action="store_true", help="keep each run's repository and logs")
    options = parser.parse_args()
    os.chdir(Path(__file__).parents[1])  # where the fork server looks for what it preloads
    scratch = Path(tempfile.mkdtemp(prefix="fuzz-git-"))
    isolate(scratch)
    seeds = range(options.seed, options.seed + options.runs)
    try:
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            results = list(pool.map(partial(try_one, scratch=scratch, keep=options.keep), seeds))
    finally:
        if options.keep:
            print(f"Kept in {scratch}")
        else:
            shutil.rmtree(scratch)
    count_commands(results)
    return 0 if sum_up(results) else 1


if __name__ == "__main__":
    sys.exit(main())
