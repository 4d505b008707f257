"""Reads what changed between two commits."""

import re
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.core.outcomes import Change
from autopilot.git.repository import Repository

# Plumbing, with renames off, so that no setting or attribute of the PR's can hide a change.
_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class FileChange:
    path: str
    status: str  # A, M, D or T
    lines: int  # added plus removed


@dataclass(frozen=True)
class Diff:
    files: tuple[FileChange, ...]
    added: dict[str, str]  # the lines that each file gained, binary files included

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]


async def read_diff(repo: Repository, base: Sha, head: Sha) -> Diff:
    output = await repo.git(*_DIFF, "--raw", "-z", "--patch", "--text", "--unified=0", base, head)
    listing, _, patch = output.partition("\0\0")
    fields = listing.split("\0")
    sections = iter(re.split(r"^diff --git .*\n", patch, flags=re.MULTILINE)[1:])
    files, added = [], {}
    for entry, path in zip(fields[::2], fields[1::2], strict=False):
        status = entry[-1]
        # A change of type shows as a deletion and then an addition.
        texts = [next(sections, "") for _ in range(2 if status == "T" else 1)]
        lines = [line for text in texts for line in text.partition("\n@@")[2].split("\n")[1:]]
        gained = [line[1:] for line in lines if line.startswith("+")]
        lost = sum(line.startswith("-") for line in lines)
        files.append(FileChange(path, status, len(gained) + lost))
        added[path] = "\n".join(gained)
    return Diff(tuple(files), added)


async def diff_text(repo: Repository, base: Sha, head: Sha, *paths: str) -> str:
    """For a person to read."""
    return await repo.git(
        *_DIFF, "--patch-with-stat", base, head, "--", *paths, env={"GIT_LITERAL_PATHSPECS": "1"}
    )


async def describe_change(repo: Repository, base: Sha, head: Sha) -> Change:
    patch = await repo.git(*_DIFF, "--patch", "--binary", "--full-index", base, head)
    identity = patch and await repo.git("patch-id", "--verbatim", stdin=patch + "\n")
    return Change(base, head, await repo.tree(head), identity.partition(" ")[0] or None)
