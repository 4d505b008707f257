"""Finds the repository and the plan that a command means."""

import os
from pathlib import Path

from autopilot.git.locate import find_checkout
from autopilot.runs.identity import Target, find_target
from autopilot.storage.state_paths import RepoStateDir


def here(path: str | Path | None = None) -> RepoStateDir:
    """The repository that holds `path`, if that is an absolute one in any; else the current one."""
    if path and Path(path).is_absolute():
        for folder in (Path(path), *Path(path).parents):
            if (folder / ".git").exists():
                return RepoStateDir(find_checkout(folder))
    return RepoStateDir(find_checkout(Path.cwd()))


def target_named(plan: str) -> Target:
    target = find_target(here(plan), plan, Path.cwd())
    os.chdir(target.home.checkout)  # we may be in a worktree that the run is about to take back
    return target
