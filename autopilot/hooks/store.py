"""A run's hook runs, one file each. It is what keeps a hook from firing twice. Light to import."""

from typing import TYPE_CHECKING

from autopilot.core.text import one_line, tail
from autopilot.hooks.model import HookResult, HookRun
from autopilot.jobs.folder import LOG, RESULT, job_folder, job_is_running
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig, playbook_runs
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.storage.stored_json import read_folder, read_stored, write_stored

if TYPE_CHECKING:
    from autopilot.jobs.job import JobResult


def read_hook_runs(run: RunRef) -> list[HookRun]:
    """Oldest first."""
    return sorted(read_folder(run.folder / "hooks", HookRun).values(), key=lambda each: each.at)


def save_hook_run(run: RunRef, hook_run: HookRun) -> None:
    write_stored(run.folder / "hooks" / f"{hook_run.id}.json", hook_run)


def current_hook_runs(run: RunRef) -> list[HookRun]:
    """For display: with what has happened since a run last wrote them."""
    hook_runs = read_hook_runs(run)
    for each in hook_runs:
        if each.status == "left" and (result := _result_in_background(run, each.job or "")):
            each.status, each.detail = result.status, result.detail
        elif each.status == "running" and not run.running:
            each.status, each.detail = "waiting", "its run stopped before it ended"
        elif each.status == "asked" and (reply := Inbox(run.home).reply_to(each.id)):
            each.status = "waiting" if reply.approved else "skipped"
            each.detail = "approved" if reply.approved else "rejected by a person"
    return hook_runs


def finalize_hook_runs(run: RunRef) -> bool:
    """Stores how the hooks ended, so that their logs can be removed. False if one has not."""
    hook_runs = current_hook_runs(run)
    if any(each.status in ("asked", "running", "left", "waiting") for each in hook_runs):
        return False
    for hook_run in hook_runs:
        save_hook_run(run, hook_run)
    return True


def started_by_hooks(run: RunRef) -> list[PlaybookRun]:
    """The unfinished runs of playbooks that its hooks have started."""
    callers = tuple(hook_run.id for hook_run in read_hook_runs(run))
    return [
        other
        for other in (playbook_runs(run.home) if callers else ())
        if (spec := other.spec()) and spec.restartable
        if (config := read_stored(other.config_file, PlaybookRunConfig))
        if config.request_id.startswith(callers)
    ]


def result_of(job: "JobResult") -> HookResult:
    if job.ending == "exited" and job.exit_code == 0:
        return HookResult("ran")
    cause = {
        "exited": f"exit {job.exit_code}",
        "timeout": "it ran past limits.job_timeout",
        "unstartable": "it cannot start",
    }.get(job.ending, "it was killed")
    output = one_line(tail(job.output.strip(), 300), 300)
    return HookResult("failed", f"{cause}: {output}" if output else cause)


def _result_in_background(run: RunRef, job: str) -> HookResult | None:
    """As its supervisor recorded it, with no run there to collect it. None while it runs."""
    from autopilot.jobs.job import JobResult
    from autopilot.jobs.output import end_of

    folder, running = job_folder(run.home, job), job_is_running(run.home, job)
    for name in (RESULT, "work.ended"):
        if ended := read_stored(folder / name, JobResult):
            return result_of(ended.model_copy(update={"output": end_of(folder / LOG)}))
    return None if running else HookResult("failed", "it was stopped, or its log has been removed")
