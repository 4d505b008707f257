"""The overview, of one repository or of all."""

import time

from autopilot.actions.repositories import cannot_be_read
from autopilot.actions.schedules import SCHEDULER_NOT_RUNNING, is_overdue, time_lines
from autopilot.scheduler.cron import in_words
from autopilot.scheduler.locks import is_scheduler_running
from autopilot.scheduler.schedules import Schedule, read_schedules
from autopilot.web.attention import RECENT, RepoView
from autopilot.web.site import Site
from autopilot.web.views import assignments


def all_repositories_page(site: Site) -> str:
    repos, unreachable = [], []
    for known in site.known or ():
        if known.problem:
            unreachable.append(known.problem)
            continue
        try:
            repos.append(RepoView(known.home, known.name))
        except OSError as error:
            unreachable.append(cannot_be_read(known.home, error))
    repos.sort(key=lambda repo: not repo.needs_you)
    values = overview_values(repos)
    return site.render("overview.html", None, repos=repos, unreachable=unreachable, **values)


def overview_values(repos: list[RepoView]) -> dict[str, object]:
    found, problems = read_schedules()
    homes = {repo.home for repo in repos}
    schedules = [each for each in found if each.home in homes and _is_current(each)]
    if any(each.next_run for each in schedules) and not is_scheduler_running():
        problems.append(SCHEDULER_NOT_RUNNING)
    questions = [question for repo in repos for question in repo.questions]
    return {
        "items": sorted(questions, key=lambda each: each.item.asked_at),
        "needs_you": sum(repo.needs_you for repo in repos),
        "concerns": [concern for repo in repos for concern in repo.concerns],
        "current": [run for repo in repos for run in repo.current],
        "recent": [run for repo in repos for run in repo.recent],
        "set_aside": [file for repo in repos for file in repo.set_aside],
        "schedules": schedules,
        "schedule_problems": problems,
        "assignments": assignments,
        "in_words": in_words,
        "is_overdue": is_overdue,
        "time_lines": time_lines,
    }


def _is_current(schedule: Schedule) -> bool:
    last = schedule.last_run
    return bool(schedule.next_run or (last and last.started.timestamp() > time.time() - RECENT))
