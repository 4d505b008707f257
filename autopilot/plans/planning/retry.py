"""Honours the classes of a stop, for work that has no run to do it."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from autopilot.core.limits import bounded_wait
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import counted
from autopilot.engine.context import Workshop

T = TypeVar("T")

NODE = "plan"  # in the id of every job that planning starts

_NAP = 1.0  # short, because a sleeping laptop stops the clock that asyncio sleeps by
_UNKNOWN_WAIT = 30.0


@dataclass(frozen=True)
class Try:
    job_id: str
    stumble: str  # what was wrong with the try before it, if anything


class Patience:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self._limits = shop, shop.outfit.project.settings.limits
        self._numbers = itertools.count(1)

    async def see_through(self, name: str, work: Callable[[Try], Awaitable[T]]) -> T:
        """Retries and waits as a run would. Raises Halt, of class `person` or `blocked`."""
        failures, stumble, waiting_since = 0, "", None
        while True:
            job_id = self._shop.dispatcher.job_id(NODE, f"{next(self._numbers)}-{name}")
            try:
                return await work(Try(job_id, stumble))
            except Halt as halt:
                stop = halt.stop
            if stop.kind == "wait":
                waiting_since = waiting_since or time.time()
                await self._wait(stop, waiting_since)
            elif stop.kind == "retry":
                failures, stumble, waiting_since = failures + 1, stop.reason, None
                if failures > self._limits.retries:
                    raise Halt(
                        "blocked", f"gave up after {counted(failures, 'attempt')}: {stumble}"
                    )
                self._shop.journal.write("", "note", f"{stop.reason}; trying again")
            elif stop.kind != "resume":
                raise Halt.of(stop)

    async def _wait(self, stop: Stop, since: float) -> None:
        stop = bounded_wait(stop, since, self._limits.max_wait, time.time())
        if stop.kind != "wait":
            raise Halt.of(stop)
        self._shop.journal.write("", "waiting", stop.reason)
        until = stop.until or time.time() + _UNKNOWN_WAIT
        while (left := until - time.time()) > 0:
            await asyncio.sleep(min(left, _NAP))
