"""Keeps a worker's secrets on the worker. The run does not know them, so its guard cannot."""

from autopilot.core.base import Sha
from autopilot.engine.project import Project
from autopilot.git.diff import read_diff
from autopilot.jobs.commit import save_draft
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import Job, JobResult


async def without_leaks(project: Project, job: Job, result: JobResult, worker: str) -> JobResult:
    """Edits that add a secret become a refused draft, less the files that hold one."""
    repo, secrets = project.repo, project.secrets
    if not (secrets.values and result.commit and job.commit and job.keep):
        return result
    diff = await read_diff(repo, job.commit, result.commit)
    leaking = [path for path, text in diff.added.items() if secrets.found_in(path + text)]
    if not leaking:
        return result
    index = job_folder(repo.home, job.id) / "leaks.index"
    env = {"GIT_INDEX_FILE": str(index), "GIT_LITERAL_PATHSPECS": "1"}
    await repo.git("read-tree", result.commit, env=env)
    await repo.git("reset", "--quiet", "--no-refresh", job.commit, "--", *leaking, env=env)
    draft = await save_draft(repo, job.keep, Sha(await repo.git("write-tree", env=env)))
    rejection = secrets.mask(
        f"The edits to {', '.join(leaking)} held a secret, so they were left out. Make them again "
        f"without it. They are kept on {worker}, at refs/autopilot/{job.id}"
    )
    return result.model_copy(update={"commit": draft, "accepted": False, "rejection": rejection})
