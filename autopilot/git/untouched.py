"""Finds files that git calls modified, though they are just as it checked them out.

That happens where a file was committed before its rule for line endings, LFS or another filter.
"""

import filecmp
import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from autopilot.git.command import Git


async def untouched(git: Git, modified: Collection[str]) -> set[str]:
    """`git` is in the worktree, with an index that holds these names as they were checked out."""
    paths = {name: git.folder / name for name in modified}
    files = [name for name, path in paths.items() if path.is_file() and not path.is_symlink()]
    if not files:
        return set()
    with tempfile.TemporaryDirectory() as scratch:
        await git.attempt(  # one that it cannot write counts as modified
            *("checkout-index", f"--prefix={scratch}/", "--ignore-skip-worktree-bits"),
            *("-z", "--stdin"),
            stdin="".join(f"{name}\0" for name in files),
        )
        return {name for name in files if _same(paths[name], Path(scratch, name))}


def _same(file: Path, original: Path) -> bool:
    return (
        original.is_file()
        and not original.is_symlink()
        and os.access(file, os.X_OK) == os.access(original, os.X_OK)
        and filecmp.cmp(file, original, shallow=False)
    )
