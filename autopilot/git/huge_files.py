"""Keeps a file that is far over the limits out of git, which would need its size in memory."""

import hashlib
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.size_limits import MAX_DIFF_BYTES
from autopilot.git.command import Git

# It takes the file's place, so that the guards refuse the draft until a repair has dealt with it.
_STAND_IN = b"This file was too large for git. autopilot moved it to the folder of its job."
STAND_IN_BLOBS = {
    hashlib.new(kind, b"blob %d\0%b" % (len(_STAND_IN), _STAND_IN)).hexdigest()
    for kind in ("sha1", "sha256")
}


async def set_aside_huge_files(git: Git, commit: Sha, names: Iterable[str], to: Path) -> None:
    """`git` is in the worktree. A file that `commit` has already, or that LFS takes, stays."""
    sizes = {name: size for name in names if (size := _size(git.folder / name)) > MAX_DIFF_BYTES}
    if not sizes:
        return
    listing = await git("ls-tree", "-r", "-z", "--long", commit)
    before = {name: int(size) for size, name in re.findall(r" (\d+)\t([^\0]*)\0", listing)}
    for name, size in sizes.items():
        is_new = size - before.get(name, 0) > MAX_DIFF_BYTES and size not in before.values()
        if is_new and not (await git("check-attr", "filter", "--", name)).endswith(": lfs"):
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(git.folder / name, to / name)
            (git.folder / name).write_bytes(_STAND_IN)


def _size(file: Path) -> int:
    with suppress(OSError):
        return file.lstat().st_size
    return 0
