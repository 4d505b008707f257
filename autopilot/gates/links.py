"""The guard against symbolic links that work only on this machine."""

import posixpath

from autopilot.core.base import Sha
from autopilot.core.state import Failure
from autopilot.core.text import listed
from autopilot.git.changed_files import changed_files
from autopilot.git.diff import Diff
from autopilot.git.repository import Repository


async def outside_links(repo: Repository, diff: Diff, base: Sha, head: Sha) -> Failure | None:
    """Links that are absolute or leave the repository, unless the base had them already."""
    if not any(file.is_link for file in diff.files):
        return None
    files = await changed_files(repo.git, base, head)
    removed = {file.old.id: file.path for file in files if file.old.is_link}
    found = []
    for file in files:
        if file.new.is_link:
            target = await repo.git("cat-file", "blob", file.new.id)
            only_moved = file.new.id in removed and _leaves(removed[file.new.id], target)
            if _leaves(file.path, target) and not only_moved:
                found.append(f"{file.path} -> {target}")
    if not found:
        return None
    summary = (
        f"A symbolic link is absolute or leaves the repository: {listed(found)}. "
        "Delete it, or make it a relative link to a file in the repository"
    )
    return Failure(kind="guard", summary=summary)


def _leaves(path: str, target: str) -> bool:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return posixpath.isabs(reached) or reached.split("/")[0] in ("..", ".git")
