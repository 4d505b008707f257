"""A `run` hook: a job in the user's checkout, with the event as JSON on its stdin."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from autopilot.core.criteria import pipeline
from autopilot.core.text import one_line, tail
from autopilot.hooks.model import HookResult, HookRun
from autopilot.jobs.folder import LOG, RESULT
from autopilot.jobs.job import Command, Job, JobResult
from autopilot.jobs.output import end_of


def command_job(id: str, hook_run: HookRun, event: Mapping[str, object], timeout: float) -> Job:
    """Nothing of the event goes into the command line, and only its name and id into the env."""
    run = hook_run.hook.run or ()
    work = Command(
        argv=pipeline(run) if isinstance(run, str) else run,
        stdin=json.dumps(event) + "\n",
        env={"AUTOPILOT_EVENT": hook_run.occasion.event, "AUTOPILOT_EVENT_ID": hook_run.event_id},
    )
    return Job(id=id, commit=None, work=work, timeout=timeout)


def result_of(job: JobResult) -> HookResult:
    if job.ending == "exited" and job.exit_code == 0:
        return HookResult("ran")
    cause = {
        "exited": f"exit {job.exit_code}",
        "timeout": "it ran past limits.job_timeout",
        "unstartable": "it cannot start",
    }.get(job.ending, "it was killed")
    said = one_line(tail(job.output.strip(), 300), 300)
    return HookResult("failed", f"{cause}: {said}" if said else cause)


def has_started(folder: Path) -> bool:
    return (folder / "work.started").exists()


def ending_of(folder: Path) -> JobResult | None:
    """As its supervisor recorded it, for a job that ended with no run there to collect it."""
    for name in (RESULT, "work.ended"):
        with suppress(FileNotFoundError, ValueError):
            ended = JobResult.model_validate_json((folder / name).read_bytes())
            return ended.model_copy(update={"output": end_of(folder / LOG)})
    return None
