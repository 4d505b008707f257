"""Applies the retry policy to work that is no step of a run: planning, hooks, remote jobs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from autopilot.core.retry import RetryPolicy, Tries
from autopilot.core.stops import Halt, Stop

T = TypeVar("T")

_UNKNOWN_WAIT = 30  # seconds, for a wait that names no end


async def with_retries(
    work: Callable[[], Awaitable[T]], policy: RetryPolicy, before_retry: Callable[[Stop], None]
) -> T:
    """Raises Halt, of class `person` or `blocked`. `before_retry` may raise one of its own."""
    tries = Tries()
    while True:
        try:
            return await work()
        except Halt as halt:
            stop, tries = policy.decide(halt.stop, tries, time.time())
        if stop.kind in ("person", "blocked"):
            raise Halt.of(stop)
        before_retry(stop)
        if stop.kind == "wait":
            await sleep_until(stop.until or time.time() + _UNKNOWN_WAIT)


async def sleep_until(epoch: float) -> None:
    """In slices, since the clock behind `sleep` stands still while the machine is suspended."""
    while (left := epoch - time.time()) > 0:
        await asyncio.sleep(min(left, 5))
