"""Saves what would go with a person's worktree, beyond its commit and its edits."""

import tempfile
from pathlib import Path

from autopilot.core.ignored_files import DEPENDENCY_FOLDERS
from autopilot.git.repository import Repository
from autopilot.git.unsaved_work import move_ignored_files, pin_abandoned_commits

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "target"}


async def rescue(repo: Repository, worktree: Path) -> list[str]:
    """Says what was saved and where, a line each."""
    said, rescued = [], repo.home.folder / "rescued"
    if await pin_abandoned_commits(repo, worktree, "rescued"):
        said.append("commits on a detached HEAD are kept under refs/autopilot/rescued/")
    rescued.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{worktree.parent.name}-{worktree.name}-", dir=rescued))
    await move_ignored_files(worktree, folder, repo.checkout, DEPENDENCY_FOLDERS | _CACHES)
    if any(folder.iterdir()):
        said.append(f"the ignored files of its worktree are kept in {folder}")
    else:
        folder.rmdir()
    return said
