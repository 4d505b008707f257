"""The dashboard's three pages: everything, one run, and one PR or task."""

import asyncio
import time
from urllib.parse import urlencode

from autopilot.actions.inspect import diff_of, jobs_of
from autopilot.actions.schedules import SCHEDULER_NOT_RUNNING
from autopilot.actions.status import files_set_aside, overviews
from autopilot.core.problems import BadInput
from autopilot.core.text import tail
from autopilot.runs.inbox import Inbox
from autopilot.scheduler.cron import in_words
from autopilot.scheduler.locks import is_scheduler_running
from autopilot.scheduler.schedules import Schedule, read_schedules
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.patch import split_patch
from autopilot.web.render import render
from autopilot.web.views import NodeView, RunView

_RECENT = 24 * 3600
_LOG_CHARS = 60_000


class Pages:
    """For one request."""

    def __init__(self, home: RepoStateDir, token: str) -> None:
        self._home, self._token = home, token
        found = reversed(overviews(home))
        latest_first = sorted(found, key=lambda each: (not each.running, -each.moved_at // 60))
        self._runs = {run.key: run for run in map(RunView, latest_first)}
        self._items = Inbox(home).waiting()

    def run(self, key: str) -> RunView:
        if key not in self._runs:
            raise BadInput("that plan is not here any longer. Pick one from the overview")
        return self._runs[key]

    def overview_page(self) -> str:
        since = time.time() - _RECENT
        runs = self._runs.values()
        recent = [run for run in runs if run.overview.running or run.overview.moved_at > since]
        found, problems = read_schedules()
        schedules = [s for s in found if s.home == self._home and _is_current(s, since)]
        if any(each.next_run for each in schedules) and not is_scheduler_running():
            problems.append(SCHEDULER_NOT_RUNNING)
        return self._render(
            "overview.html",
            recent=recent,
            schedules=schedules,
            in_words=in_words,
            schedule_problems=problems,
            set_aside=files_set_aside(self._home),
        )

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

    def _link(
        self, run: RunView | None = None, id: str | None = None, job: str | None = None
    ) -> str:
        query = {"token": self._token, "run": run and run.key, "node": id, "job": job}
        return "/?" + urlencode({k: v for k, v in query.items() if v}, errors="replace")

    def _render(self, template: str, **values: object) -> str:
        return render(
            template,
            repository=self._home.checkout.name,
            runs=self._runs,
            items=self._items,
            link=self._link,
            steer_url=f"/steer?token={self._token}",
            live=True,
            **values,
        )


def _is_current(schedule: Schedule, since: float) -> bool:
    last = schedule.last_run
    return bool(schedule.next_run or (last and last.started.timestamp() > since))
