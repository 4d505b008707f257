"""Talks to the Temporal server. Each failure to get an answer from it is a Halt."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
)
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.converter import DataConverter
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RetryConfig, RPCError, RPCStatusCode

from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import RunnerSettings
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.storage.state_paths import SETTINGS
from autopilot.temporal.workflow import WORKFLOW, Heartbeat, JobRef, ResultRef

_MEMO_KEY = "order"  # a workflow's memo holds JobRef.order
_CALL_TIMEOUT = 10  # seconds, for one call
_REFUSALS = (
    *(RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED),
    *(RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT),
)
_HELD = (
    PendingActivityState.PENDING_ACTIVITY_STATE_STARTED,
    PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED,
)


@dataclass(frozen=True)
class WorkflowStatus:
    over: bool
    queued: bool  # a worker has seen it, so there is one, or was
    held: bool  # by a worker that is not known to be dead
    heartbeat: Heartbeat | None  # the latest, perhaps of an attempt that has ended


class TemporalClient:
    def __init__(self, settings: RunnerSettings) -> None:
        """Connects at the first call."""
        self._settings = settings
        self._client: Client | None = None
        name = settings.api_key_env
        self._key = os.environ.get(name, "").strip() if name else None
        if name and not self._key:
            message = f"runner.api_key_env names {name}, which is not set. Put the API key in it"
            raise BadInput(Problem(message, SETTINGS))

    async def connect(self) -> Client:
        """Also proves that the server takes the key and the namespace."""
        await self._describe(WORKFLOW)  # any question will do
        return await self._connected()

    async def start(self, job_ref: JobRef) -> None:
        """Does nothing if the server knows that job, whether it is running or over."""
        conflict = WorkflowIDConflictPolicy.USE_EXISTING
        reuse = WorkflowIDReusePolicy.REJECT_DUPLICATE
        description = await self._describe(job_ref.job_id)
        if description and not await _is_for(job_ref, description):
            # A run resumed from an old state.json uses ids again, perhaps for other commits.
            conflict = WorkflowIDConflictPolicy.TERMINATE_EXISTING
            reuse = WorkflowIDReusePolicy.ALLOW_DUPLICATE
        async with self._calling() as client:
            with suppress(WorkflowAlreadyStartedError):
                await client.start_workflow(
                    WORKFLOW,
                    job_ref,
                    id=job_ref.job_id,
                    task_queue=self._settings.task_queue,
                    id_conflict_policy=conflict,
                    id_reuse_policy=reuse,
                    memo={_MEMO_KEY: job_ref.order},
                )

    async def status(self, job_ref: JobRef) -> WorkflowStatus | None:
        """None if the server has never heard of the job, or has forgotten it."""
        description = await self._describe(job_ref.job_id)
        if not (description and await _is_for(job_ref, description)):
            return None
        over = description.status != WorkflowExecutionStatus.RUNNING
        for pending in description.raw_description.pending_activities:
            payloads = pending.heartbeat_details.payloads
            decoded = await DataConverter.default.decode(payloads, [Heartbeat]) if payloads else []
            held = pending.state in _HELD
            return WorkflowStatus(over, queued=True, held=held, heartbeat=next(iter(decoded), None))
        return WorkflowStatus(over, queued=False, held=False, heartbeat=None)

    async def wait_for_result(self, job_id: str) -> ResultRef | None:
        """Waits until the job is over. None if no attempt finished it."""
        async with self._calling(must_exist=False, timeout=None) as client:
            with suppress(WorkflowFailureError):
                handle = client.get_workflow_handle(job_id, result_type=ResultRef)
                result_ref: ResultRef = await handle.result()
                return result_ref
        return None

    async def cancel(self, job_id: str) -> None:
        """Asks the worker that holds the job to stop it."""
        async with self._calling(must_exist=False) as client:
            await client.get_workflow_handle(job_id).cancel()

    async def terminate(self, job_id: str) -> None:
        """Ends the job without the help of a worker, since there may be none."""
        async with self._calling(must_exist=False) as client:
            await client.get_workflow_handle(job_id).terminate(reason="cancelled")

    async def _describe(self, job_id: str) -> WorkflowExecutionDescription | None:
        async with self._calling(must_exist=False) as client:
            return await client.get_workflow_handle(job_id).describe()
        return None

    @asynccontextmanager
    async def _calling(
        self, *, must_exist: bool = True, timeout: float | None = _CALL_TIMEOUT
    ) -> AsyncIterator[Client]:
        """Without `must_exist`, a job that the server does not know just ends the block."""
        client = await self._connected()
        try:
            async with asyncio.timeout(timeout):
                yield client
        except TimeoutError:
            raise self._unreachable("it does not answer") from None
        except RPCError as error:
            no_job = error.status == RPCStatusCode.NOT_FOUND and "Namespace" not in error.message
            if no_job and not must_exist:
                return
            if error.status not in _REFUSALS:
                raise self._unreachable(error.message) from None
            refusal = f"Temporal at {self._settings.address} refused: {one_line(error.message)}"
            raise Halt("person", f"{refusal} (check `runner` in {SETTINGS})") from None

    async def _connected(self) -> Client:
        settings = self._settings
        try:
            async with asyncio.timeout(_CALL_TIMEOUT):
                self._client = self._client or await Client.connect(
                    settings.address,
                    namespace=settings.namespace,
                    tls=bool(self._key) if settings.tls is None else settings.tls,
                    api_key=self._key,
                    retry_config=RetryConfig(max_retries=3),  # callers try again, and say why
                )
        except TimeoutError:
            raise self._unreachable("it does not answer") from None
        except (RuntimeError, ValueError) as error:
            raise self._unreachable(str(error)) from None
        return self._client

    def _unreachable(self, cause: str) -> Halt:
        cause = "connection refused" if "refused" in cause else one_line(cause)
        return Halt(
            "wait",
            f"Temporal at {self._settings.address} cannot be reached ({cause}). "
            f"Start it, or correct `runner` in {SETTINGS}",
        )


async def _is_for(job_ref: JobRef, description: WorkflowExecutionDescription) -> bool:
    return bool(await description.memo_value(_MEMO_KEY, None) == job_ref.order)
