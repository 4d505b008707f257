"""A run's firings, one file each. It is what keeps a hook from firing twice. Light to import."""

from autopilot.core.problems import BadInput, Problem
from autopilot.hooks.model import Firing
from autopilot.jobs.folder import job_folder, job_is_running
from autopilot.runs.identity import RunFolder
from autopilot.runs.inbox import Inbox
from autopilot.storage.atomic_write import write_atomically


def read_firings(run: RunFolder) -> list[Firing]:
    """Oldest first."""
    found = []
    for file in (run.folder / "hooks").glob("*.json"):
        try:
            found.append(Firing.model_validate_json(file.read_bytes()))
        except ValueError:
            fix = "Remove it; that hook may then fire again"
            raise BadInput(Problem(f"this record of a hook is damaged. {fix}", str(file))) from None
    return sorted(found, key=lambda firing: firing.at)


def save_firing(run: RunFolder, firing: Firing) -> None:
    write_atomically(run.folder / "hooks" / f"{firing.id}.json", firing.model_dump_json(indent=2))


def firings_as_they_stand(run: RunFolder) -> list[Firing]:
    """For looking at: with what has happened since a run last wrote them."""
    firings = read_firings(run)
    for firing in firings:
        if firing.status == "left":
            _look_at_job(run, firing)
        elif firing.status == "running" and not run.running:
            firing.status, firing.detail = "waiting", "its run stopped before it ended"
        elif firing.status == "asked" and (reply := Inbox(run.home).reply_to(firing.id)):
            firing.status = "waiting" if reply.approved else "skipped"
            firing.detail = "approved" if reply.approved else "rejected by a person"
    return firings


def close_ledger(run: RunFolder) -> bool:
    """Writes down how the hooks ended, so that their logs may go. False while one has not."""
    firings = firings_as_they_stand(run)
    if any(firing.status in ("asked", "running", "left", "waiting") for firing in firings):
        return False
    for firing in firings:
        save_firing(run, firing)
    return True


def _look_at_job(run: RunFolder, firing: Firing) -> None:
    from autopilot.hooks.command import ending_of, result_of

    job = firing.job or ""
    if ended := ending_of(job_folder(run.home, job)):
        result = result_of(ended)
        firing.status, firing.detail = result.status, result.detail
    elif not job_is_running(run.home, job):
        firing.status, firing.detail = "failed", "it was stopped, or its log has been removed"
