"""A run's firings, one file each. It is what keeps a hook from firing twice. Light to import."""

from autopilot.core.problems import BadInput, Problem
from autopilot.hooks.model import HookRun
from autopilot.jobs.folder import job_folder, job_is_running
from autopilot.runs.identity import RunFolder
from autopilot.runs.inbox import Inbox
from autopilot.storage.atomic_write import write_atomically


def read_hook_runs(run: RunFolder) -> list[HookRun]:
    """Oldest first."""
    found = []
    for file in (run.folder / "hooks").glob("*.json"):
        try:
            found.append(HookRun.model_validate_json(file.read_bytes()))
        except ValueError:
            fix = "Remove it; that hook may then fire again"
            raise BadInput(Problem(f"this record of a hook is damaged. {fix}", str(file))) from None
    return sorted(found, key=lambda hook_run: hook_run.at)


def save_hook_run(run: RunFolder, hook_run: HookRun) -> None:
    write_atomically(
        run.folder / "hooks" / f"{hook_run.id}.json", hook_run.model_dump_json(indent=2)
    )


def current_hook_runs(run: RunFolder) -> list[HookRun]:
    """For looking at: with what has happened since a run last wrote them."""
    hook_runs = read_hook_runs(run)
    for hook_run in hook_runs:
        if hook_run.status == "left":
            _look_at_job(run, hook_run)
        elif hook_run.status == "running" and not run.running:
            hook_run.status, hook_run.detail = "waiting", "its run stopped before it ended"
        elif hook_run.status == "asked" and (reply := Inbox(run.home).reply_to(hook_run.id)):
            hook_run.status = "waiting" if reply.approved else "skipped"
            hook_run.detail = "approved" if reply.approved else "rejected by a person"
    return hook_runs


def finalize_hook_runs(run: RunFolder) -> bool:
    """Writes down how the hooks ended, so that their logs may go. False while one has not."""
    hook_runs = current_hook_runs(run)
    if any(hook_run.status in ("asked", "running", "left", "waiting") for hook_run in hook_runs):
        return False
    for hook_run in hook_runs:
        save_hook_run(run, hook_run)
    return True


def _look_at_job(run: RunFolder, hook_run: HookRun) -> None:
    from autopilot.hooks.command import ending_of, result_of

    job = hook_run.job or ""
    if ended := ending_of(job_folder(run.home, job)):
        result = result_of(ended)
        hook_run.status, hook_run.detail = result.status, result.detail
    elif not job_is_running(run.home, job):
        hook_run.status, hook_run.detail = "failed", "it was stopped, or its log has been removed"
