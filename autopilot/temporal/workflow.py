"""A job's workflow: one activity, which Temporal moves to another worker if its own goes quiet."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from autopilot.temporal.messages import ACTIVITY, WORKFLOW, JobRef, ResultRef

ATTEMPTS = 3
_SLACK = timedelta(days=1)  # for `setup`, hooks and outages: the real deadlines are the worker's


@workflow.defn(name=WORKFLOW, sandboxed=False)
class JobWorkflow:
    @workflow.run
    async def run(self, ticket: JobRef) -> ResultRef:
        silence = timedelta(seconds=ticket.heartbeat_timeout)
        receipt: ResultRef = await workflow.execute_activity(
            ACTIVITY,
            ticket,
            result_type=ResultRef,
            start_to_close_timeout=timedelta(seconds=ticket.timeout) + _SLACK,
            heartbeat_timeout=silence,
            retry_policy=RetryPolicy(
                initial_interval=silence / 2,  # a worker that was only cut off can send its edits
                backoff_coefficient=1,
                maximum_attempts=ATTEMPTS,
            ),
            # A cancelled job still has its edits to deliver.
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return receipt
