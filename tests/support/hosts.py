"""The outside world on any forge: CI, administrators, reviewers and other people who push.

    with make_host("gitea", tmp_path, {"app.py": "..."}) as host:
        host.repo.write({"autopilot.yaml": yaml.safe_dump({"forge": host.settings})})
        ...  # run autopilot in host.repo.path, with host.env added to its environment
        host.post_status(host.pulls()[0].head, "ci", "passed")

To add a host, subclass `HostedHost`, fill in its abstract methods, and name the class in `KINDS`.
Its constructor takes `(folder, files)`, makes an empty repository on the server, and ends with
`self.seed(...)`. Then inherit `Contract` and `HostedContract` from tests/forges/contract.py, with
a `host` fixture, as tests/forges/test_gitea.py does.

Every method blocks until the forge shows its effect, so a server needs its own thread or process.
"""

import base64
import contextlib
import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass

from autopilot.core.settings import ForgeSettings
from autopilot.forges.factory import open_forge, open_tracker
from autopilot.forges.text import comment_key
from autopilot.git.repository import Repository
from tests.support.repo import Repo

KINDS = {
    "local": "tests.support.hosts:LocalHost",
    "gitea": "tests.support.gitea:GiteaHost",
    "github": "tests.support.github.host:GitHubHost",
}

# The logins that `by=` takes. SELF owns the token; it and WRITER may write; the others may read.
SELF, WRITER, OUTSIDER, BOT = "pilot", "writer", "outsider", "review-bot"
TRIAGER = "triager"  # on GitHub only: may label an issue, and may not write


@dataclass(frozen=True)
class HostedPull:
    number: int
    state: str  # open, merged or closed
    branch: str
    target: str
    head: str
    title: str
    body: str
    draft: bool = False
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()


@dataclass(frozen=True)
class HostedComment:
    author: str
    text: str


def comment_kind(text):
    """Of one that autopilot wrote: `gates`, `waiting` and so on."""
    return comment_key(text).partition(":")[0]


def make_host(kind, folder, files=None):
    """A new repository whose `main` holds `files`. Use it in a `with`."""
    return contextlib.closing(pkgutil.resolve_name(KINDS[kind])(folder, files))


@contextlib.asynccontextmanager
async def closing(client):
    """For a forge or a tracker."""
    try:
        yield client
    finally:
        await client.close()


class Host(ABC):
    repo: Repo  # the user's checkout
    settings: dict  # the `forge:` section of autopilot.yaml
    env: dict  # what autopilot's environment needs: the token

    async def forge(self):
        """A new client, as after a restart. The caller closes it."""
        settings = ForgeSettings(**self.settings)
        token = next(iter(self.env.values()), None)
        return await open_forge(Repository(self.repo.path.resolve()), settings, token)

    def tracker(self):
        """A new client, as after a restart. The caller closes it."""
        settings, token = ForgeSettings(**self.settings), next(iter(self.env.values()), None)
        return open_tracker(Repository(self.repo.path.resolve()), settings, token)

    @abstractmethod
    def mirror(self):
        """A `Repo` whose branches are the forge's as of now: `host.mirror().files("main")`."""

    def tip(self, branch="main"):
        listed = self.mirror().git("branch", "--list", "--format=%(objectname)", branch)
        return listed or None

    @abstractmethod
    def push(self, branch, files, message="A person's change"):
        """A person commits on the branch, which starts from main if it is new. Returns the id."""

    @abstractmethod
    def merge(self, number):
        """A person squashes the PR, and leaves its branch."""

    @abstractmethod
    def close_pull(self, number):
        """A person closes the PR unmerged."""

    def close(self):  # noqa: B027
        """Stops whatever was started for this host alone."""


class LocalHost(Host):
    """People work in the checkout, and close a PR by deleting its branch."""

    def __init__(self, folder, files=None):
        self.repo = Repo.create(folder / "project", files)
        self.settings, self.env = {"kind": "local"}, {}
        self._desk = folder / "desk"

    def mirror(self):
        return self.repo

    def push(self, branch, files, message="A person's change"):
        with self._on(branch) as desk:
            return desk.commit(files, message)

    def merge(self, number):
        record = self._record(number)
        with self._on(record.target) as desk:
            desk.git("merge", "--squash", record.branch)
            desk.git("commit", "--message", "Merged by hand")

    def close_pull(self, number):
        self.repo.git("branch", "-D", self._record(number).branch)

    def _record(self, number):
        from autopilot.forges.local_pulls import LocalPulls

        return LocalPulls(Repository(self.repo.path.resolve()).home).get(number)

    @contextlib.contextmanager
    def _on(self, branch):
        if self.repo.git("branch", "--show-current") == branch:
            yield self.repo
            return
        where = (self._desk, branch) if self.tip(branch) else ("-b", branch, self._desk, "main")
        self.repo.git("worktree", "add", *where)
        yield Repo(self._desk)
        self.repo.git("worktree", "remove", self._desk)


class HostedHost(Host):
    marks_bots = True  # whether the forge says that BOT is one

    def seed(self, folder, files, remote_url, *, bare, writer_token=None):
        """Pushes the first commit, and leaves a checkout whose `origin` is `remote_url`.

        `bare` is the server's own repository, which is only read. People push to `remote_url` with
        `writer_token`.
        """
        self._bare, self._url, self._login = bare, remote_url, ()
        if writer_token:
            login = base64.b64encode(f"x-access-token:{writer_token}".encode()).decode()
            self._login = ("-c", f"http.extraHeader=Authorization: Basic {login}")
        (folder / "desk").mkdir(parents=True)
        self._desk = Repo(folder / "desk")
        self._desk.git("init", "--initial-branch=main")
        # A fixture that a module shares is set up before any test's HOME.
        self._desk.git("config", "user.name", WRITER)
        self._desk.git("config", "user.email", f"{WRITER}@example.com")
        self._desk.commit(files or {"README.md": "# Scratch\n"}, "Start")
        self._desk.git(*self._login, "push", remote_url, "main")
        self._desk.git("clone", "--quiet", ".", folder / "project")
        self.repo = Repo(folder / "project")
        self.repo.git("remote", "set-url", "origin", remote_url)

    def mirror(self):
        return Repo(self._bare)

    def push(self, branch, files, message="A person's change"):
        self._desk.git(*self._login, "fetch", self._url, branch if self.tip(branch) else "main")
        self._desk.git("switch", "--detach", "FETCH_HEAD")
        commit = self._desk.commit(files, message)
        self._desk.git(*self._login, "push", self._url, f"HEAD:refs/heads/{branch}")
        return commit

    def force_push(self, branch, files, message="A person's rewrite"):
        """A person replaces the branch with one commit on top of main."""
        self._desk.git(*self._login, "fetch", self._url, "main")
        self._desk.git("switch", "--detach", "FETCH_HEAD")
        commit = self._desk.commit(files, message)
        self._desk.git(*self._login, "push", self._url, f"+HEAD:refs/heads/{branch}")
        return commit

    @abstractmethod
    def pulls(self):
        """Every PR as a `HostedPull`, oldest first."""

    @abstractmethod
    def comments(self, number):
        """An issue's or a PR's comments, inline ones too, as `HostedComment`s, oldest first."""

    @abstractmethod
    def post_status(self, commit, name, result, text=""):
        """CI reports `pending`, `passed` or `failed`."""

    @abstractmethod
    def protect(self, branch, *, checks=(), approvals=0, strict=False): ...

    @abstractmethod
    def add_label(self, name):
        """Defines a label in the repository."""

    @abstractmethod
    def comment(self, number, text, *, by=WRITER):
        """On an issue or a PR. Returns its id."""

    @abstractmethod
    def edit_comment(self, id, text, *, by=WRITER): ...

    @abstractmethod
    def open_issue(self, title, body="", *, by=WRITER, labels=()):
        """Returns its number. `labels` are given in the author's name, as by an issue template.

        Gitea leaves out those of an author who may not write.
        """

    @abstractmethod
    def label(self, number, name, *, by=WRITER):
        """Takes it off first, if it is on. It falls in a later second than the last change."""

    @abstractmethod
    def unlabel(self, number, name, *, by=WRITER): ...

    @abstractmethod
    def edit_issue(self, number, *, title=None, body=None, by=WRITER):
        """It falls in a later second than the issue's last change."""

    @abstractmethod
    def issue_state(self, number):
        """`open` or `closed`."""

    @abstractmethod
    def set_issue_state(self, number, state, *, by=WRITER): ...

    @abstractmethod
    def review(self, number, verdict=None, text="", *, by=WRITER, inline=()):
        """`verdict`: approved, changes_requested or None. `inline`: (file, line, text) triples."""
