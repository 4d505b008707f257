"""Applies the retry policy to work that is no step of a run: planning, hooks, remote jobs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from autopilot.core.retry import RetryPolicy, Tries
from autopilot.core.stops import Halt, Stop

T = TypeVar("T")

_UNKNOWN_WAIT = 30  # seconds, for a wait that names no end


async def with_retries(
    work: Callable[[], Awaitable[T]],
    policy: RetryPolicy,
    before_retry: Callable[[Stop, Tries], None],
    *,
    poll: float | None = None,
    waited: Callable[[], float] | None = None,
) -> T:
    """Raises Halt, of class `person` or `blocked`. `before_retry` may raise one of its own.

    With `poll`, a wait is tried again every so many seconds, whatever end it names. `waited` gives
    the seconds that count against `max_wait`, instead of those since the first wait.
    """
    tries = Tries()
    while True:
        try:
            return await work()
        except Halt as halt:
            stop, now = halt.stop, time.time()
        if waited:
            tries = replace(tries, waiting_since=now - waited())
        asked = stop.model_copy(update={"until": None}) if poll else stop
        decided, tries = policy.decide(asked, tries, now)
        if decided.kind in ("person", "blocked"):
            raise Halt.of(decided)
        before_retry(stop, tries)
        if stop.kind == "wait":
            await sleep_until(decided.until or time.time() + (poll or _UNKNOWN_WAIT))


async def sleep_until(epoch: float) -> None:
    """In slices, since the clock behind `sleep` stands still while the machine is suspended."""
    while (left := epoch - time.time()) > 0:
        await asyncio.sleep(min(left, 5))
