import asyncio

from autopilot.storage.async_locks import SharedLock, holding
from autopilot.storage.locks import is_held


async def test_a_shared_lock_admits_one_holder_at_a_time(tmp_path):
    locks, events = [SharedLock(tmp_path / "new/lock") for _ in range(2)], []

    async def hold(lock):
        async with lock:
            events.append("in")
            await asyncio.sleep(0.01)
            events.append("out")

    await asyncio.gather(*map(hold, locks * 3))
    assert events == ["in", "out"] * 6


async def test_a_cancelled_waiter_leaves_the_lock_free(tmp_path):
    lock = SharedLock(tmp_path / "lock")
    async with holding(tmp_path / "lock"):
        waiter = asyncio.create_task(lock.__aenter__())
        await asyncio.sleep(0.05)
        waiter.cancel()
        await asyncio.wait([waiter])
    async with asyncio.timeout(10), lock:
        assert is_held(tmp_path / "lock")
