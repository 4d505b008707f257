"""The guard against symbolic links that work only on this machine."""

import posixpath

from autopilot.core.base import Sha
from autopilot.core.state import Failure
from autopilot.core.text import listed
from autopilot.git.diff import Diff
from autopilot.git.repository import Repository

_LINK = "120000"


async def outside_links(repo: Repository, diff: Diff, base: Sha, head: Sha) -> Failure | None:
    """Links that are absolute or leave the repository, unless the base had them already."""
    # A link is a file whose one line is its target, so few PRs need git to be asked.
    if not any(_may_be_outside(path, text) for path, text in diff.added.items()):
        return None
    fields = (await repo.git("diff-tree", "-r", "-z", "--no-renames", base, head)).split("\0")
    changes = [(e[1:].split(), path) for e, path in zip(fields[::2], fields[1::2], strict=False)]
    removed = {old: path for (mode, _, old, _, _), path in changes if mode == _LINK}
    found = []
    for (_, mode, _, blob, _), path in changes:
        if mode == _LINK:
            target = await repo.git("cat-file", "blob", blob)
            only_moved = blob in removed and _leaves(removed[blob], target)
            if _leaves(path, target) and not only_moved:
                found.append(f"{path} -> {target}")
    if not found:
        return None
    summary = (
        f"A symbolic link is absolute or leaves the repository: {listed(found)}. "
        "Delete it, or make it a relative link to a file in the repository"
    )
    return Failure(kind="guard", summary=summary)


def _may_be_outside(path: str, text: str) -> bool:
    return "\n" not in text and _leaves(path, text)


def _leaves(path: str, target: str) -> bool:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return posixpath.isabs(reached) or reached.split("/")[0] in ("..", ".git")
