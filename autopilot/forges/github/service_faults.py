"""Tells a failure of GitHub Actions from a failure of the code. No I/O.

The log is never read, since a test may print anything. A step can write annotations too, so a job
whose step has failed is the code's unless the runner says that it was stopped.
"""

import re
from collections.abc import Sequence

from autopilot.core.text import one_line
from autopilot.forges.forge import ServiceFault
from autopilot.forges.http import ApiJson

_SET_UP = "Set up job"
_BILLING = re.compile(r"billing|payment|spending limit|budget", re.I)
_RUNNER_LOST = re.compile(
    r"The runner has received a shutdown signal"
    r"|The [\w-]+ runner\b.* lost communication with the server"
    r"|The job was not acquired by Runner"
)
_TOO_SLOW = re.compile(r"has exceeded the maximum execution time")
_STEP_EXITED = re.compile(r"Process completed with exit code (?!143\b)")  # 143: by the shutdown

_FIX_BILLING = "Settle the bill or raise the Actions budget, in the owner's billing settings"
_FIX_RUNNER = "Check GitHub's status page and your runners, and whether the job runs out of memory"
_FIX_CANCELLED = "Look at who cancelled it, or whether it ran out of time"
_FIX_START = "Look at the run's page, and at the owner's Actions and billing settings"
_CANCELLED = ServiceFault("cancelled", "it was cancelled", _FIX_CANCELLED)


def of_job(job: ApiJson, annotations: Sequence[ApiJson], run: ApiJson) -> ServiceFault | None:
    """For a failed job. A token that cannot read check runs gets no annotations."""
    said = [
        one_line(each["message"] or "", 400).rstrip(".")
        for each in annotations
        if each["annotation_level"] == "failure" and each["path"] in (".github", "")
    ]
    steps = job.get("steps") or ()
    failed = [step["name"] for step in steps if step["conclusion"] in ("failure", "timed_out")]
    lost = next(filter(_RUNNER_LOST.match, said), None)
    if lost and not any(map(_STEP_EXITED.match, said)):
        return ServiceFault("runner", lost, _FIX_RUNNER)
    if failed == [_SET_UP]:  # an action could not be fetched, or does not exist
        cause = said[-1] if said else "the job could not be set up"
        return ServiceFault("start", cause, _FIX_START, _file_of(run))
    if failed or (steps and (job["conclusion"] == "timed_out" or any(map(_TOO_SLOW.search, said)))):
        return None
    if not steps and (unpaid := next(filter(_BILLING.search, said), None)):
        return ServiceFault("billing", unpaid, _FIX_BILLING)
    if job["conclusion"] == "cancelled":
        return _CANCELLED
    if steps:
        return ServiceFault("runner", "it stopped though no step had failed", _FIX_RUNNER)
    if said:
        return ServiceFault("start", said[0], _FIX_START, _file_of(run))
    return ServiceFault("start", "it never started, as when Actions minutes are spent", _FIX_START)


def of_workflow(run: ApiJson) -> ServiceFault:
    """For a run that has failed though none of its jobs has."""
    if run["conclusion"] == "cancelled":
        return _CANCELLED
    return ServiceFault("start", "the workflow could not start", _FIX_START, _file_of(run))


def of_check_run(check_run: ApiJson) -> ServiceFault | None:
    """Where only the conclusion is known, as for another app's check."""
    if check_run["conclusion"] in ("stale", "startup_failure"):
        return ServiceFault("start", "its app never finished it", "Look at that app")
    return _CANCELLED if check_run["conclusion"] == "cancelled" else None


def _file_of(run: ApiJson) -> str | None:
    """A run that is refused for billing has a placeholder here, and no file."""
    path: str = run.get("path", "").partition("@")[0]
    return path if path.startswith(".github/") else None
