"""Reports progress during a long tool call, and ends the call cleanly if the host gives up."""

import asyncio
import itertools
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import anyio

from autopilot.processes.startup import end_with_children

T = TypeVar("T")

_PROGRESS_EVERY = 2  # seconds. A host may give up on a call that is silent for a minute


class Calls:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._stopping: asyncio.Task[None] | None = None

    async def run(
        self, call: Coroutine[Any, Any, T], progress: Callable[[int], Awaitable[None]]
    ) -> T:
        """In a task of its own: the SDK cancels at every `await`, also those that stop an agent."""
        task = asyncio.create_task(call)
        self._running.add(task)
        try:
            for seconds in itertools.count(_PROGRESS_EVERY, _PROGRESS_EVERY):
                if (await asyncio.wait([task], timeout=_PROGRESS_EVERY))[0]:
                    break
                await progress(seconds)
            return task.result()
        finally:
            with anyio.CancelScope(shield=True):
                await _stop(task)
            self._running.discard(task)

    def stop_on_signals(self) -> None:
        """Hosts end a server by signal, and no later run would adopt a call's agent."""

        async def stop(number: int) -> None:
            await asyncio.gather(*map(_stop, self._running))
            end_with_children(number, None)

        def on_signal(number: int) -> None:
            self._stopping = self._stopping or asyncio.create_task(stop(number))

        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, on_signal, number)


async def _stop(task: asyncio.Task[Any]) -> None:
    if not task.cancelling():
        task.cancel()
    await asyncio.wait([task])
