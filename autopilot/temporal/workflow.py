"""A job's workflow and its payloads: ids, hashes, a line of progress and the end of a masked log.

The workflow is one activity, which Temporal moves to another worker if its own goes quiet.
"""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

VERSION = 1  # of the payloads, and of what travels by git
WORKFLOW = "autopilot-job"
ACTIVITY = "autopilot-attempt"
_MAX_ATTEMPTS = 3
_SLACK = timedelta(days=1)  # for `setup`, hooks and outages: the real deadlines are the worker's


@dataclass(frozen=True)
class JobRef:
    """Asks for a job. The job itself is on the git remote."""

    job_id: str
    order: str  # the commit that holds the job. It tells the job from any other of that id
    timeout: float
    heartbeat_timeout: float
    version: int = VERSION


@dataclass(frozen=True)
class Heartbeat:
    worker: str
    attempt: int
    activity: str = ""
    cost_usd: float | None = None  # with that of earlier attempts
    log: str = ""  # its last bytes, with surrogates for those that are not UTF-8
    log_size: int = 0
    version: int = VERSION
    estimated: bool = False  # `cost_usd` is


@dataclass(frozen=True)
class ResultRef:
    """Names the one result that counts, or says why this worker could give none."""

    worker: str
    delivery: str | None = None  # the commit that holds the result
    fault: str = ""  # the error, if there is no delivery
    version: int = VERSION


@workflow.defn(name=WORKFLOW, sandboxed=False)
class JobWorkflow:
    @workflow.run
    async def run(self, job_ref: JobRef) -> ResultRef:
        silence = timedelta(seconds=job_ref.heartbeat_timeout)
        result_ref: ResultRef = await workflow.execute_activity(
            ACTIVITY,
            job_ref,
            result_type=ResultRef,
            start_to_close_timeout=timedelta(seconds=job_ref.timeout) + _SLACK,
            heartbeat_timeout=silence,
            retry_policy=RetryPolicy(
                initial_interval=silence / 2,  # a worker that was only cut off can send its edits
                backoff_coefficient=1,
                maximum_attempts=_MAX_ATTEMPTS,
            ),
            # A cancelled job still has its edits to deliver.
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return result_ref
