"""Lists the files that differ between two commits, and streams their patches."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.core.size_limits import MB
from autopilot.git.blobs import sizes_of
from autopilot.git.command import Git

MAX_COMPARED_BYTES = 4 * MB  # git needs many times a file's size to compare its lines

# Plumbing, with renames off, so that no setting or attribute of the PR's can hide a change.
_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv")
_NO_BLOB = ("000000", "160000")  # the modes of nothing, and of a submodule
_NEXT_FILE = b"\ndiff --git "  # no line of a file's own can look so, since each has a prefix


@dataclass(slots=True)
class Version:
    mode: str
    id: str
    size: int = 0

    @property
    def is_blob(self) -> bool:
        return self.mode not in _NO_BLOB

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


@dataclass(frozen=True, slots=True)
class ChangedFile:
    path: str
    status: str  # A, M, D or T
    old: Version
    new: Version

    @property
    def blobs(self) -> list[str]:
        return [version.id for version in (self.old, self.new) if version.is_blob]

    @property
    def is_large(self) -> bool:
        return max(self.old.size, self.new.size) > MAX_COMPARED_BYTES


async def changed_files(git: Git, base: Sha, head: Sha) -> list[ChangedFile]:
    """Reads no file."""
    fields = (await git(*_DIFF, "--raw", "-z", base, head)).split("\0")
    files = []
    for entry, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, old, new, status = map(sys.intern, entry[1:].split(" "))
        files.append(ChangedFile(path, status, Version(old_mode, old), Version(new_mode, new)))
    sizes = await sizes_of(git, (blob for file in files for blob in file.blobs))
    for version in (version for file in files for version in (file.old, file.new)):
        version.size = sizes.get(version.id, 0)
    return files


async def read_patches(
    git: Git,
    arguments: Sequence[str],
    files: Sequence[ChangedFile],
    on_patch: Callable[[bytearray], None],
    *,
    paths: Sequence[str] = (),
) -> None:
    """Gives each file's patch in turn, with its last newline. Large `files` are left out."""
    patch = bytearray()

    def feed(data: bytes) -> None:
        searched = max(len(patch) - len(_NEXT_FILE), 0)
        patch.extend(data)
        while end := patch.find(_NEXT_FILE, searched) + 1:
            on_patch(patch[:end])
            del patch[:end]
            searched = 0

    pathspecs = [f":(literal){path}" for path in paths]
    pathspecs += [f":(exclude,literal){file.path}" for file in files if file.is_large]
    await git(*_DIFF, *arguments, "--", *pathspecs, on_output=feed, env={"GIT_DIFF_OPTS": ""})
    if patch:
        on_patch(patch)
