"""A night of realistic shape, on Gitea with every gate on. A minute of it is a second here."""

import argparse
from pathlib import Path

from scripts.bench.gated import CURRENT, JUDGED, GatedProject, scripted_ci
from scripts.bench.rows import Rows, ratio
from tests.support.gitea import GiteaHost
from tests.support.project import pr

NEEDS = {"pr1": [], "pr2": [], "pr3": ["pr1", "pr2"], "pr4": ["pr3"]}
EARLIER = "docs/loops/2025-12-31_earlier"
LONGEST_CHAIN = 3
VET, IMPLEMENT, REVIEW, REPAIR, VERIFY, CI = 2, 15, 4, 5, 2, 6

# CI runs beside the second review, so only the longer of the two is on the path.
ONE_PR = VET + IMPLEMENT + VERIFY + REVIEW + REPAIR + VERIFY + max(REVIEW, CI)
# pr1 and pr2 are ready together, and the second to land is tested once more, on top of the first.
CRITICAL_PATH = LONGEST_CHAIN * ONE_PR + VERIFY


def time_night(folder: Path, *flags: str, first: bool = False) -> float:
    """Unless it is the repository's `first`, one PR has merged before, so its checks are known."""
    host = GiteaHost(folder)
    project = GatedProject(CURRENT, folder, host, verify=f"sleep {VERIFY}")
    with scripted_ci(host, CI):
        if not first:
            project.plan(pr("earlier"), folder=EARLIER)
            project.call("run", EARLIER)
        project.each_role("seconds", vet=VET, implement=IMPLEMENT, review=REVIEW, repair=REPAIR)
        project.object_once()
        project.plan(*(pr(id, depends_on=deps, criteria=[JUDGED]) for id, deps in NEEDS.items()))
        seconds = project.time_run(*flags)
    if len(project.calls("repair")) != len(NEEDS):
        raise SystemExit(f"not every PR had one repair in {project.path}")
    return seconds


def night(folder: Path, options: argparse.Namespace) -> Rows:
    path, unstacked = CRITICAL_PATH, "the unstacked critical path"
    yield ratio("A night of 4 PRs", time_night(folder / "plain"), "the critical path", path, 1.10)
    yield ratio("… with `--stack`", time_night(folder / "stack", "--stack"), unstacked, path, 0.80)
    first = time_night(folder / "first", first=True)
    yield ratio("… in a repository whose checks are not known yet", first, unstacked, path)
