"""Finds the repository and the plan that a command means."""

import os
from pathlib import Path

from autopilot.actions.lookup import find_run
from autopilot.git.locate import find_checkout
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir


def here(path: str | Path | None = None) -> RepoStateDir:
    """The repository that holds `path`, if that is an absolute one in any; else the current one."""
    if path and Path(path).is_absolute():
        for folder in (Path(path), *Path(path).parents):
            if (folder / ".git").exists():
                return RepoStateDir(find_checkout(folder))
    return RepoStateDir(find_checkout(Path.cwd()))


def run_named(plan: str) -> RunRef:
    target = find_run(here(plan), plan, Path.cwd())
    os.chdir(target.home.checkout)  # we may be in a worktree that the run is about to take back
    return target
