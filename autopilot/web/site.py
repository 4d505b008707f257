"""What every page shares: the repositories that are served, and the links between the pages."""

from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlencode

from markupsafe import Markup

from autopilot.actions.repositories import KnownRepository
from autopilot.core.problems import BadInput
from autopilot.core.text import printable
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.attention import RepoView
from autopilot.web.previews import Previews
from autopilot.web.render import render
from autopilot.web.views import RunView


@dataclass(frozen=True)
class Site:
    """For one request."""

    token: str
    home: RepoStateDir | None = None  # where `ui` was started
    known: list[KnownRepository] | None = None  # with `--all`
    previews: Previews = field(default_factory=dict)

    @cached_property
    def names(self) -> dict[RepoStateDir, str]:
        return {each.home: each.name for each in self.known or ()}

    def find(self, key: str) -> RepoStateDir:
        """By the name of its state folder. An address without one means the current repository."""
        if self.home and key in ("", self.home.folder.name):
            return self.home
        for each in self.known or ():
            if each.home.folder.name == key:
                if each.problem:
                    raise BadInput(each.problem)
                return each.home
        raise BadInput("that repository is not served here. Pick one from the overview")

    def link(
        self,
        run: RunView | None = None,
        id: str | None = None,
        job: str | None = None,
        *,
        repo: RepoStateDir | None = None,
    ) -> str:
        home = run.target.home if run else repo
        query = {
            "token": self.token,
            "repo": home.folder.name if home and self.known is not None else None,
            "run": run and run.key,
            "node": id,
            "job": job,
        }
        return "/?" + urlencode({k: v for k, v in query.items() if v}, errors="replace")

    def render(self, template: str, repo: RepoView | None, /, **values: object) -> str:
        """Without `repo`, the page is about all of them, and says where each thing is."""

        def place(home: RepoStateDir) -> str:
            name = printable(self.names.get(home, home.checkout.name))
            return "" if repo else Markup("<bdi>{}</bdi> · ").format(name)

        shared = {
            "repo": repo,
            "repos": [],
            "runs": repo.runs if repo else {},
            "items": repo.questions if repo else [],
            "needs_you": repo.needs_you if repo else 0,
            "everywhere": self.known is not None,
            "previews": dict(self.previews),  # pages are drawn in threads
            "place": place,
            "link": self.link,
            "steer_url": f"/steer?token={self.token}",
            "live": True,
        }
        return render(template, **shared | values)
