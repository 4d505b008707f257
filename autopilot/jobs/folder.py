"""The files in a job's folder. Quick to import, for read-only commands such as `status`."""

import hashlib
from pathlib import Path

from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import RepoStateDir

LOG = "log"  # replaced by its own end when it grows too long, so a follower must reopen it
RESULT = "result.json"
RESCUED = "rescued"  # the commit of its edits, if its worktree was taken from it
RUNNER_LOCK = "runner.lock"  # held by the run that is taking the job through its stages
STAGE_LOCK = "stage.lock"  # held by the supervisor of the stage that is running


def job_folder(home: RepoStateDir, job_id: str) -> Path:
    return home.folder / "jobs" / job_id


def job_marker(folder: Path) -> str:
    """A variable that each of the job's processes has. A job within a job has both."""
    return "AUTOPILOT_JOB_" + hashlib.sha256(bytes(folder)).hexdigest()[:16]


def job_is_running(home: RepoStateDir, job_id: str) -> bool:
    """Whether any process is at work on it. A job that waits to be adopted is not running."""
    return any(is_held(job_folder(home, job_id) / lock) for lock in (RUNNER_LOCK, STAGE_LOCK))
