"""The three pages of a repository: its overview, one run, and one PR or task."""

from autopilot.core.problems import BadInput
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.attention import RepoView
from autopilot.web.node_page import node_values
from autopilot.web.overview import overview_values
from autopilot.web.site import Site
from autopilot.web.views import RunView


class Pages:
    """For one request."""

    def __init__(self, home: RepoStateDir, token: str, site: Site | None = None) -> None:
        self._home, self._site = home, site or Site(token)
        self._repo = RepoView(home, self._site.names.get(home, ""))

    def run(self, key: str) -> RunView:
        if key not in self._repo.runs:
            raise BadInput("that plan is not here any longer. Pick one from the overview")
        return self._repo.runs[key]

    def overview_page(self) -> str:
        return self._render("overview.html", **overview_values([self._repo]))

    def run_page(self, key: str) -> str:
        return self._render("run.html", run=self.run(key))

    def node_page(self, key: str, id: str, job: str) -> str:
        """`job` counts from 1. Without it, the page follows the latest."""
        run = self.run(key)
        if id not in run.nodes:
            raise BadInput(f"{run.name} has no {run.noun} {id!r}")
        return self._render("node.html", **node_values(run.nodes[id], job))

    def missing_page(self, why: str) -> str:
        return self._render("missing.html", why=why)

    def _render(self, template: str, **values: object) -> str:
        return self._site.render(template, self._repo, **values)
