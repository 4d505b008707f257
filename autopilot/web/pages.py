"""The three pages of a repository: its overview, one run, and one PR or task."""

import asyncio

from autopilot.actions.inspect import diff_of, jobs_of
from autopilot.core.problems import BadInput
from autopilot.core.text import tail
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.attention import RepoView
from autopilot.web.overview import overview_values
from autopilot.web.patch import split_patch
from autopilot.web.site import Site
from autopilot.web.views import NodeView, RunView

_LOG_CHARS = 60_000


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
        jobs = {str(n): each for n, each in enumerate(jobs_of(run.target, id), 1)}
        chosen = job if job in jobs else str(len(jobs))
        log = jobs[chosen].log.read() if jobs else ""
        diff, no_diff = self._diff(run.nodes[id])
        return self._render(
            "node.html",
            run=run,
            node=run.nodes[id],
            jobs=jobs,
            chosen=chosen,
            log=tail(log, _LOG_CHARS),
            log_is_cut=len(log) > _LOG_CHARS,
            files=split_patch(diff),
            no_diff=no_diff,
        )

    def missing_page(self, why: str) -> str:
        return self._render("missing.html", why=why)

    def _diff(self, node: NodeView) -> tuple[str, str]:
        """The diff, and what to say if it is empty."""
        try:
            diff = asyncio.run(diff_of(self._home, node.record))
        except BadInput as error:
            return "", f"Without the settings, secrets cannot be masked. {error}"
        if diff is None:
            return "", "Git no longer has this work's own commits."
        return diff, "Nothing is committed."

    def _render(self, template: str, **values: object) -> str:
        return self._site.render(template, self._repo, **values)
