"""What `status` says of labelled issues, which have no plan to show until they are planned."""

from autopilot.runs.inbox import Inbox
from autopilot.scheduler.cron import in_words
from autopilot.scheduler.schedules import read_schedules
from autopilot.storage.state_paths import RepoStateDir


def label_lines(home: RepoStateDir) -> list[str]:
    return label_schedule_lines(home) + [
        f"{item.target} waits for an answer, on the issue or in `autopilot inbox {item.id}`"
        for item in Inbox(home).waiting()
        if item.target == f"#{item.issue}"
    ]


def label_schedule_lines(home: RepoStateDir) -> list[str]:
    lines = []
    for each in read_schedules()[0]:
        if each.home == home and each.kind == "issues" and each.next_run:
            when = in_words(each.cron) if each.cron else "once"
            last = f" (last time: {each.last_run.outcome})" if each.last_run else ""
            lines.append(f"{each.target} is looked at {when}{last}")
    return lines
