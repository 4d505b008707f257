"""A GitHubForge on the test server, the two sharing a clock that moves only when told."""

import contextlib
import time

from autopilot.core.settings import ForgeSettings
from autopilot.core.stops import Halt
from autopilot.forges.forge import MergeRequest, NewPullRequest
from autopilot.forges.github.forge import GitHubForge
from autopilot.git.repository import Repository
from tests.support.github.server import GitHubServer
from tests.support.repo import Repo


class Rig:
    def __init__(self, folder, *, validate=True):
        self.now = float(int(time.time()))
        self.github = GitHubServer(folder, validate=validate, clock=lambda: self.now)
        self.github.access.roles |= {"writer": "write", "reader": "read"}
        self.github.push("main", {"README.md": "# Scratch\n"}, "Start")
        Repo(folder).git("clone", "--quiet", self.github.bare.path, "project")
        self.repo = Repo(folder / "project")
        self.repo.git("remote", "set-url", "origin", self.github.clone_url)
        self._forges = []
        self.forge = self.connect(self.github.token)

    def connect(self, token=None, **settings):
        """A new client, which becomes `self.forge`."""
        settings = ForgeSettings(**{"url": self.github.url, "repo": self.github.repo, **settings})
        repo = Repository(self.repo.path.resolve())
        self.forge = GitHubForge(repo, settings, token, clock=lambda: self.now)
        self._forges.append(self.forge)
        return self.forge

    def connect_with(self, **permissions):
        """With a fine-grained token that has every permission but for those given."""
        return self.connect(self.github.access.issue(self.github.login, **permissions))

    def pull(self, branch="work", target="main", **more):
        """The server's record of a new PR of one commit."""
        self.github.push(branch, {f"{branch}.txt": "work\n"}, start=target)
        return self.github.pulls.open(self.github.login, branch, target, "Work", **more)

    async def patiently(self, call):
        """Calls again after each wait, as the engine does."""
        for _ in range(6):
            try:
                return await call()
            except Halt as halt:
                assert halt.stop.kind == "wait", halt
                self.now = halt.stop.until
        raise AssertionError("it never stopped waiting")


@contextlib.asynccontextmanager
async def rigged(folder, **options):
    rig = Rig(folder, **options)
    with rig.github:
        yield rig
        for forge in rig._forges:
            await forge.close()


def proposal(branch="work", **changes):
    return NewPullRequest(
        **{"branch": branch, "target": "main", "title": "Work", "body": "Why", **changes}
    )


def merging(pull, method="squash", message="Why"):
    """GitHub cannot pin the base or the tree, so those two are placeholders."""
    return MergeRequest(pull.number, pull.head, method, "Work", message, onto="", tree="")
