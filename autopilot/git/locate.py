"""Finds the user's checkout from any folder in it, or in one of autopilot's worktrees."""

from pathlib import Path

from autopilot.core.problems import BadInput
from autopilot.git.command import run_git_blocking
from autopilot.storage.state_paths import RepoStateDir, known_repositories


def find_checkout(start: Path) -> Path:
    found = run_git_blocking(start, "rev-parse", "--show-toplevel")
    if found.code:
        cause = found.err.strip().removeprefix("fatal: ")
        if "not a git repository" not in cause:  # such as another user's, where git gives the fix
            raise BadInput(f"git cannot work in {start}: {cause}")
        raise BadInput(
            f"{start} is not in a git repository. "
            "Change to your project's folder, or run `git init`"
        )
    top = Path(found.out).resolve()
    # Someone who has just fixed a blocked PR is still in its worktree.
    owners = (home for home in known_repositories() if top.is_relative_to(home.worktrees.resolve()))
    return next(owners, RepoStateDir(top)).checkout
