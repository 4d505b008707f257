"""The details of one PR or task: its jobs, their logs and its diffs. Reads only."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from autopilot.agents.schemas import WorkAnswer
from autopilot.config.secrets import known_secrets
from autopilot.config.settings import read_settings
from autopilot.core.criteria import Expect
from autopilot.core.history import BY_AUTHORS, Entry, Range
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState
from autopilot.core.text import counted
from autopilot.gates.refused_secrets import secrets_at
from autopilot.git.diff_text import diff_text
from autopilot.git.repository import Repository
from autopilot.jobs.folder import LOG, RESULT, job_folder
from autopilot.jobs.job import Job, JobResult
from autopilot.runs.identity import RunRef
from autopilot.runs.logs import JobLog, job_logs
from autopilot.runs.report import Overview
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored

_WITH_LOGS = (*BY_AUTHORS, "reviewed", "assessed")


@dataclass(frozen=True)
class JobWithResult:
    number: int  # counts from 1
    log: JobLog
    result: JobResult | None  # None: it has not ended
    expect: Expect

    @property
    def verdict(self) -> tuple[str, str]:
        """Its tone and its word. An exit status alone says little: a search may have to fail."""
        if (result := self.result) is None:
            return "pending", "no result"
        if result.ending != "exited":
            tone = "skipped" if result.ending == "cancelled" else "blocked"
            return tone, result.ending.replace("_", " ")
        if report := result.report:
            answered = report.outcome == "answered"
            return _of_answer(report.answer or {}) if answered else ("blocked", report.outcome)
        unmet = self.expect.unmet(result.exit_code or 0, result.stdout, result.stderr)
        return ("blocked", f"failed with {unmet}") if unmet else ("merged", "passed")


def _of_answer(answer: dict[str, Any]) -> tuple[str, str]:
    """It is as the agent gave it, so anything may be in it."""

    def values(name: str, key: str) -> list[object]:
        items = answer.get(name)
        return (
            [each.get(key) for each in items if isinstance(each, dict)]
            if type(items) is list
            else []
        )

    if failed := values("verdicts", "passed").count(False):
        return "blocked", f"{failed} not met"
    severities = [str(each).strip().lower() for each in values("findings", "severity")]
    if serious := severities.count("blocker") + severities.count("major"):
        return "blocked", counted(serious, "problem")
    if None in values("verdicts", "passed"):
        return "person", "no verdict"
    with suppress(ValueError):
        work = WorkAnswer.model_validate(answer)
        if work.question or (work.blocked or "").strip():
            return ("person", "asked") if work.question else ("blocked", "gave up")
    return "merged", "passed" if values("verdicts", "passed") else "answered"


def jobs_of(target: RunRef, node: str) -> list[JobWithResult]:
    found = []
    for number, log in enumerate(job_logs(target, node), 1):
        result = read_stored(log.path.with_name(RESULT), JobResult)
        is_command = result and not result.report
        job = read_stored(log.path.with_name("job.json"), Job) if is_command else None
        found.append(JobWithResult(number, log, result, (job and job.expect) or Expect()))
    return found


def jobs_behind(entry: Entry, jobs: Sequence[JobWithResult]) -> list[JobWithResult]:
    """Those of its step. For a failure, the ones that failed."""
    prefix = "" if entry.seq is None else f"{entry.seq:03}-"
    own = [job for job in jobs if prefix and job.log.path.parent.name.startswith(prefix)]
    if entry.kind in ("failed", "flaky"):
        return [job for job in own if job.verdict[0] == "blocked"]
    return own if entry.kind in _WITH_LOGS else []


def why_no_logs(overview: Overview) -> str:
    """For a PR that has been worked on."""
    if overview.moved_at and overview.state.status == "done":
        return "`autopilot clean` has removed its logs."
    return "Its logs are not on this machine."


def last_activity_time(home: RepoStateDir, job: str) -> float | None:
    """When the job ended, or else when it last printed."""
    for name in (RESULT, LOG):
        with suppress(FileNotFoundError):
            return (job_folder(home, job) / name).stat().st_mtime
    return None


@dataclass(frozen=True)
class ShownDiff:
    text: str = ""  # with secrets masked
    missing: str = ""  # why it cannot be shown


def work_of(record: NodeState) -> dict[str, Range]:
    """By heading: all that it has committed, and the edits that are kept besides."""
    found = {}
    if draft := record.draft:
        found["Kept edits"] = (
            draft.parents[0] if len(draft.parents) == 1 else draft.base,
            draft.commit,
        )
    if record.base and record.head and record.base != record.head:
        found["Diff"] = (record.base, record.head)
    return found


def diff_of(overview: Overview, id: str, commits: Range) -> ShownDiff:
    """From its history, or else from git."""
    if (stored := overview.history(id).diff(commits)) is not None:
        return ShownDiff(stored)
    return asyncio.run(_from_git(overview.run.home, overview.record(id), commits))


async def _from_git(home: RepoStateDir, record: NodeState, commits: Range) -> ShownDiff:
    repo = Repository(home.checkout)
    start, end = [await repo.resolve(commit) for commit in commits]
    if not (start and end):
        return ShownDiff(missing="No copy of this diff is kept, and git no longer has its commits.")
    try:
        settings, _ = read_settings(home.checkout)
    except BadInput as error:
        return ShownDiff(missing=f"Without the settings, secrets cannot be masked. {error}")
    known = known_secrets(settings, home.checkout, os.environ)
    refused = await secrets_at(repo, record.secrets_at)
    return ShownDiff(refused.mask(known.mask(await diff_text(repo, start, end))))
