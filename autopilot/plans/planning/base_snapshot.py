"""The repository as the planner sees it: the base commit, and the names that are taken."""

import itertools
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from autopilot.core.base import Sha
from autopilot.core.claims import covers
from autopilot.core.plan import TRAILER
from autopilot.core.problems import BadInput, Problem
from autopilot.core.stops import Halt
from autopilot.engine.project import Project
from autopilot.forges.factory import open_forge
from autopilot.plans.planning.commit_style import CommitStyle, commit_style
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import PLANS, SETTINGS

_MAX_SLUG_BYTES = 48


@dataclass(frozen=True)
class BaseSnapshot:
    project: Project
    commit: Sha
    stale: bool  # the forge was unreachable, so `commit` is the base as last known here
    files: frozenset[str]
    branches: frozenset[str]  # here and on the remote, in lower case
    landed: frozenset[str]  # the plans whose trailers are on the base
    commit_style: CommitStyle

    def has(self, path: str) -> bool:
        """Whether the base has this file, folder or pattern. A submodule is listed as a file."""
        return path in self.files or any(
            covers((path,), file) or path.startswith(f"{file}/") for file in self.files
        )

    def target(self, key: str) -> RunRef:
        return RunRef(self.project.repo.home, f"{PLANS}/{key}")

    def branch_folder(self, key: str) -> str:
        """Where a plan's branches go. git cannot hold `autopilot/x` beside `autopilot`."""
        return f"autopilot{'-' if 'autopilot' in self.branches else '/'}{key}"

    def free_key(self, name: str) -> str:
        """A folder name that no plan has had, or that plan's work would count as this one's."""
        first = f"{date.today()}_{slug(name) or 'plan'}"
        numbered = (f"{first}-{number}" for number in itertools.count(2))
        return next(key for key in itertools.chain([first], numbered) if not self._taken(key))

    def _taken(self, key: str) -> bool:
        target, folder = self.target(key), f"{self.branch_folder(key)}/"
        return (
            os.path.lexists(target.path)
            or target.folder.exists()
            or key in self.landed
            or self.has(target.name)
            or any(f"{branch}/".startswith(folder) for branch in self.branches)
        )


def slug(text: str) -> str:
    """Safe in a file name and a branch. Letters of any script are kept."""
    words = "-".join(re.findall(r"[^\W_]+", text.lower()))
    return words.encode()[:_MAX_SLUG_BYTES].decode(errors="ignore").strip("-")


async def snapshot_base(project: Project) -> BaseSnapshot:
    repo, remote = project.repo, f"refs/remotes/{project.settings.forge.remote}/"
    fresh = (
        await _fetched(project) if project.hosted else await repo.branch_tip(project.base_branch)
    )
    commit = fresh or await repo.resolve(remote + project.base_branch)
    commit = commit or await repo.branch_tip(project.base_branch)
    if commit is None:
        message = f"the base {project.base_branch!r} is not known here. Fetch it, or correct `base`"
        raise BadInput(Problem(message, SETTINGS))
    refs = await repo.git("for-each-ref", "--format=%(refname)", "refs/heads/", remote)
    branches = (ref.removeprefix("refs/heads/").removeprefix(remote) for ref in refs.split())
    messages = "\n".join((await repo.messages(commit, f"{TRAILER}: ")).values())
    files = frozenset(await repo.files(commit))
    return BaseSnapshot(
        project,
        commit,
        stale=fresh is None,
        files=files,
        branches=frozenset(branch.lower() for branch in branches),
        landed=frozenset(re.findall(rf"{TRAILER}: (.+)/", messages)),
        commit_style=await commit_style(repo, commit, files),
    )


async def _fetched(project: Project) -> Sha | None:
    """None without a token or a network. Planning needs neither."""
    with suppress(BadInput, Halt):
        forge = await open_forge(project.repo, project.settings.forge, project.token)
        try:
            return await forge.tip(project.base_branch)
        finally:
            await forge.close()
    return None
