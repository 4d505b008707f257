"""The details of one PR or task: its jobs, their logs and its diff. Reads only."""

import os
from contextlib import suppress
from dataclasses import dataclass

from autopilot.config.secrets import known_secrets
from autopilot.config.settings import read_settings
from autopilot.core.state import NodeState
from autopilot.git.diff_text import diff_text
from autopilot.git.repository import Repository
from autopilot.jobs.folder import LOG, RESULT, job_folder
from autopilot.jobs.job import JobResult
from autopilot.runs.identity import RunRef
from autopilot.runs.logs import JobLog, job_logs
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored


@dataclass(frozen=True)
class JobWithResult:
    log: JobLog
    result: JobResult | None  # None: it has not ended, or `clean` has removed it


def jobs_of(target: RunRef, node: str) -> list[JobWithResult]:
    return [
        JobWithResult(log, read_stored(log.path.with_name(RESULT), JobResult))
        for log in job_logs(target, node)
    ]


def last_activity_time(home: RepoStateDir, job: str) -> float | None:
    """When the job ended, or else when it last printed."""
    for name in (RESULT, LOG):
        with suppress(FileNotFoundError):
            return (job_folder(home, job) / name).stat().st_mtime
    return None


async def diff_of(home: RepoStateDir, record: NodeState) -> str | None:
    """Its work as committed, with secrets masked. None if git no longer has it."""
    if not (record.base and record.head):
        return ""
    repo = Repository(home.checkout)
    base, head = await repo.resolve(record.base), await repo.resolve(record.head)
    if not (base and head):
        return None
    settings, _ = read_settings(home.checkout)
    secrets = known_secrets(settings, home.checkout, os.environ)
    return secrets.mask(await diff_text(repo, base, head))
