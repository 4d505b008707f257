"""Agent jobs, test runs, polling and cost with the default gates, beside the first release."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from scripts.bench.gated import CURRENT, JUDGED, RELEASE, GatedProject, scripted_ci
from scripts.bench.rows import Rows, ratio, row
from tests.support.gitea import GiteaHost
from tests.support.project import pr
from tests.support.proposals import proposal, proposed, required

T = TypeVar("T")

CHAIN = (pr("a"), pr("b", depends_on=["a"]), pr("c", depends_on=["b"]))
GRACE = 30  # a tenth of the default, and still longer than all the rest of that run
DOLLARS = {"plan": 1.5, "vet": 0.6, "implement": 1, "review": 0.4, "judge": 0.3}


def both(measure: Callable[[Path, Path], T], folder: Path) -> tuple[T, T]:
    """Of this code, then of the release."""
    if not RELEASE.exists():
        raise SystemExit("The release is not installed. Run scripts/install-test-tools")
    return measure(CURRENT, folder / "current"), measure(RELEASE, folder / "release")


def planned(*ids: str, criteria: list[str] | None = None) -> dict[str, list[dict[str, str]]]:
    prs = [proposed(id, criteria=criteria, covers=[id]) for id in ids]
    return dict(proposal(*prs, name=" ".join(ids), requirements=[required(id) for id in ids]))


def jobs(folder: Path, options: argparse.Namespace) -> Rows:
    def count(python: Path, folder: Path) -> int:
        project = GatedProject(python, folder, verify="true")
        todo = project.todo(1, planned("a", "b", "c", criteria=["Test command: `ls`", JUDGED]))
        project.call("plan", todo, "--yes")
        project.call("resume")
        project.require_merged(3)
        return len(project.calls())

    ours, theirs = both(count, folder)
    yield row("A todo of 3 clean PRs", f"{ours} agent jobs", f"release: {theirs}", ours <= 9, "≤ 9")


def gates(folder: Path, options: argparse.Namespace) -> Rows:
    def seconds(python: Path, folder: Path) -> float:
        project = GatedProject(python, folder, verify="sleep 4")
        project.each_role("seconds", vet=4, implement=4, judge=4, review=4)
        project.plan(pr("a", criteria=["Test command: `sleep 4 && test -f a.txt`", JUDGED]))
        return project.time_run()

    ours, theirs = both(seconds, folder)
    yield ratio("One PR, six stages of 4 s", ours, "the release", theirs, 0.75)


def polling(folder: Path, options: argparse.Namespace) -> Rows:
    def seconds(python: Path, folder: Path) -> float:
        host = GiteaHost(folder)
        project = GatedProject(python, folder, host, verify="true")
        project.plan(*CHAIN)
        with scripted_ci(host, 5):
            return project.time_run()

    ours, theirs = both(seconds, folder)
    yield ratio("Chain of 3 on Gitea, CI of 5 s", ours, "the release", theirs, 0.45)


def grace(folder: Path, options: argparse.Namespace) -> Rows:
    def seconds(python: Path, folder: Path) -> float:
        host = GiteaHost(folder)
        project = GatedProject(python, folder, host, verify="true", ci={"grace": GRACE})
        project.settings(forge={**host.settings, "poll": GRACE / 10})
        project.plan(*CHAIN)
        return project.time_run()

    ours, theirs = (f"{took // GRACE:.0f} in {took:.0f} s" for took in both(seconds, folder))
    work = f"Chain of 3 with no CI: graces of {GRACE} s"
    yield row(work, ours, f"release: {theirs}", ours.startswith("1 "), "1")


def commands(folder: Path, options: argparse.Namespace) -> Rows:
    def count(python: Path, folder: Path) -> tuple[int, int, int]:
        verified, set_up = folder / "verified", folder / "set-up"
        settings = {"verify": f"pwd >> {verified}", "setup": f"pwd >> {set_up}"}
        newer = {"verify_quick": "true", "setup_inputs": ["deps.lock"]} if python == CURRENT else {}
        project = GatedProject(python, folder, None, **settings, **newer)
        project.repo.commit({"deps.lock": "1\n"})
        project.object_once()
        project.plan(*map(pr, "abcd"))
        project.time_run()
        places = set_up.read_text().splitlines()
        return len(verified.read_text().splitlines()), len(places), len(set(places))

    ours, theirs = both(count, folder)
    words = "`verify` {}, `setup` {} in {} worktrees"
    met, target = ours[0] == 4 and ours[1] == ours[2], "4, and once each"
    figures = words.format(*ours), f"release: {words.format(*theirs)}"
    yield row("4 PRs with one review fix each", *figures, met, target)


def cost(folder: Path, options: argparse.Namespace) -> Rows:
    def dollars(python: Path, folder: Path) -> tuple[float, float]:
        project = GatedProject(python, folder, verify="true")
        project.each_role("dollars", **DOLLARS)
        for number, id in enumerate("abc", 1):
            project.todo(number, planned(id))
        project.call("schedule", "add", "todos/backlog", "--at", "now", "--max", "3")
        time.sleep(1)  # `now` is a second away
        project.call("tick")
        project.require_merged(3)
        if python == CURRENT:
            reported = json.loads(project.call("report", "--json"))["cost_usd"]
        else:
            plans = json.loads(project.call("status", "--json"))
            reported = sum(plan["cost_usd"] for plan in plans)
        return round(reported, 2), round(sum(DOLLARS[role] for role, _ in project.calls()), 2)

    ours, theirs = both(dollars, folder)
    words = "${:.2f} of ${:.2f}"
    figures = words.format(*ours), f"release: {words.format(*theirs)}"
    yield row("3 scheduled todos: reported, of spent", *figures, ours[0] == ours[1], "all")
