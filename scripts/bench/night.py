"""A night of realistic shape, on Gitea with every gate on. A minute of it is a second here."""

import argparse
from pathlib import Path

from scripts.bench.gated import CURRENT, JUDGED, GatedProject, scripted_ci
from scripts.bench.rows import Rows, ratio
from tests.support.gitea import GiteaHost
from tests.support.project import pr

NEEDS = {"pr1": [], "pr2": [], "pr3": ["pr1", "pr2"], "pr4": ["pr3"]}
LONGEST_CHAIN = 3
VET, IMPLEMENT, REVIEW, REPAIR, VERIFY, CI = 2, 15, 4, 5, 2, 6

# CI runs beside the second review, so only the longer of the two is on the path.
ONE_PR = VET + IMPLEMENT + VERIFY + REVIEW + REPAIR + VERIFY + max(REVIEW, CI)


def time_night(folder: Path, *flags: str) -> float:
    host = GiteaHost(folder)
    project = GatedProject(CURRENT, folder, host, verify=f"sleep {VERIFY}")
    project.each_role("seconds", vet=VET, implement=IMPLEMENT, review=REVIEW, repair=REPAIR)
    project.object_once()
    project.plan(*(pr(id, depends_on=before, criteria=[JUDGED]) for id, before in NEEDS.items()))
    with scripted_ci(host, CI):
        seconds = project.time_run(*flags)
    if len(project.calls("repair")) != len(NEEDS):
        raise SystemExit(f"not every PR had one repair in {project.path}")
    return seconds


def night(folder: Path, options: argparse.Namespace) -> Rows:
    path = LONGEST_CHAIN * ONE_PR
    yield ratio("A night of 4 PRs", time_night(folder / "plain"), "the critical path", path, 1.10)
    stacked = time_night(folder / "stacked", "--stack")
    yield ratio("… with `--stack`", stacked, "the unstacked critical path", path, 0.80)
