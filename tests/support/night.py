"""For stories of the daemon: brings due times forward, and finds what it started and said."""

import os
from datetime import UTC, datetime
from pathlib import Path

import psutil

from autopilot.actions.schedules import list_schedules
from autopilot.scheduler.schedules import save_schedule


def make_due(id, due=None):
    (schedule,) = (each for each in list_schedules(spent=True) if each.id == id)
    save_schedule(schedule.model_copy(update={"next_run": due or datetime.now(UTC)}))


def outcomes():
    """Of each schedule's last run."""
    return [each.last_run.outcome for each in list_schedules(spent=True) if each.last_run]


def said(daemon):
    return daemon.log.with_suffix(".out").read_text().splitlines()


def processes_under(folder):
    """Those whose HOME is in `folder`, which a test made for itself alone."""
    return [
        process
        for process in psutil.process_iter(["environ", "cmdline"])
        if Path((process.info["environ"] or {}).get("HOME", "/")).is_relative_to(folder)
        and process.pid != os.getpid()
    ]


def runs_of(target):
    """The processes that were launched for `target`, without the shells around them."""
    return [
        process
        for process in processes_under(os.environ["HOME"])
        if (argv := process.info["cmdline"] or [])[1:4] == ["-P", "-m", "autopilot"]
        and target in argv
    ]
