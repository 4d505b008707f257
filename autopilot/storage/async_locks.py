"""File locks that wake their waiter the moment their holder ends, however it ends."""

import asyncio
import fcntl
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import BinaryIO


async def take(path: Path) -> BinaryIO:
    """The lock lasts until the file is closed, here and in every child that was handed it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        taken: Future[None] = Future()
        taken.set_running_or_notify_cancel()
        # A thread of its own: hour-long waits would fill the pool that git commands run in.
        threading.Thread(target=_wait, args=(file, taken), daemon=True).start()
        try:
            await asyncio.wrap_future(taken)
        except BaseException:
            taken.add_done_callback(lambda _: file.close())
            raise
    return file


@asynccontextmanager
async def holding(path: Path) -> AsyncIterator[None]:
    with await take(path) as file:
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a child between fork and exec has a copy


def _wait(file: BinaryIO, taken: Future[None]) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError as error:
        taken.set_exception(error)
    else:
        taken.set_result(None)


class SharedLock:
    """Excludes other tasks and other processes alike."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tasks = asyncio.Lock()  # keeps their order, and only the first waits in a thread

    async def __aenter__(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncExitStack() as locks:
            await locks.enter_async_context(self._tasks)
            await locks.enter_async_context(holding(self._path))
            self._held = locks.pop_all()

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()
