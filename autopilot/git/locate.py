"""Finds the user's checkout. Apart from the rest, since `status` cannot afford GitPython."""

import subprocess
from pathlib import Path

from autopilot.core.problems import BadInput
from autopilot.storage.state_paths import RepoStateDir, known_repositories


def find_checkout(start: Path) -> Path:
    try:
        found = subprocess.run(
            ["git", "rev-parse", "--show-toplevel"], cwd=start, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise BadInput("git is not on PATH. Install git 2.38 or newer") from None
    if found.returncode:
        cause = found.stderr.strip().removeprefix("fatal: ")
        if "not a git repository" not in cause:  # such as another user's, where git gives the fix
            raise BadInput(f"git cannot work in {start}: {cause}")
        raise BadInput(
            f"{start} is not in a git repository. "
            "Change to your project's folder, or run `git init`"
        )
    top = Path(found.stdout.rstrip("\n")).resolve()
    # Someone who has just mended a blocked PR is still standing in its worktree.
    owners = (home for home in known_repositories() if top.is_relative_to(home.folder.resolve()))
    return next(owners, RepoStateDir(top)).checkout
