"""Who is in charge of a run, and how others reach it: the lock, signals and steering requests."""

import asyncio
import secrets
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from autopilot.core.base import Stored
from autopilot.core.problems import BadInput
from autopilot.runs.identity import RunFolder
from autopilot.storage.atomic_write import write_atomically

# "cancel" stops the jobs and keeps their edits; "leave" lets them run on, to be adopted.
StopMode = Literal["cancel", "leave"]

_SIGNALS: dict[signal.Signals, StopMode] = {
    signal.SIGINT: "cancel",
    signal.SIGTERM: "leave",
    signal.SIGHUP: "leave",
}
_GLANCE = 0.3  # `status` tries the lock for an instant; that is not another run


class AlreadyRunning(Exception):
    pass


class Request(Stored):
    version: int = 1
    action: Literal["retry", "skip", "cancel"]
    node: str = ""
    note: str = ""


class _Receipt(Stored):
    refused: bool
    text: str


class Control:
    """Held by the run's one writer."""

    def __init__(self, run: RunFolder) -> None:
        self.brake: StopMode | None = None
        self.on_brake: Callable[[], None] = lambda: None
        self._requests = run.folder / "requests"

    def pull(self, brake: StopMode) -> None:
        self.brake = self.brake or brake
        self.on_brake()

    @contextmanager
    def braking_on_signals(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        # A run under `nohup` has been told to ignore a hang-up.
        wanted = [n for n in _SIGNALS if n != signal.SIGHUP or not signal.getsignal(n)]
        for number in wanted:
            loop.add_signal_handler(number, self.pull, _SIGNALS[number])
        try:
            yield
        finally:
            for number in wanted:
                loop.remove_signal_handler(number)

    async def serve(self, steer: Callable[[Request], Awaitable[str]]) -> None:
        """Takes each request that has been left. `steer` refuses one by raising BadInput."""
        for file in sorted(self._requests.glob("*.request")):
            try:
                text = await steer(Request.model_validate_json(file.read_bytes()))
                receipt = _Receipt(refused=False, text=text)
            except BadInput as refusal:
                receipt = _Receipt(refused=True, text=refusal.problems[0].message)
            write_atomically(file.with_suffix(".receipt"), receipt.model_dump_json(), durable=False)
            file.unlink()


@contextmanager
def take_control(run: RunFolder, *, patience: float = _GLANCE) -> Iterator[Control]:
    run.home.create()
    run.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run.lock_file)
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise AlreadyRunning from None
    try:
        yield Control(run)
    finally:
        lock.release()


async def send(
    run: RunFolder, request: Request, serve_alone: Callable[[Control], Awaitable[None]]
) -> str:
    """Leaves the request for the run. While there is no run, takes its place to serve it."""
    run.home.create()
    file = run.folder / "requests" / f"{time.time_ns()}-{secrets.token_hex(2)}.request"
    write_atomically(file, request.model_dump_json(), durable=False)
    try:
        while file.exists():
            with suppress(AlreadyRunning), take_control(run, patience=0) as control:
                await serve_alone(control)
                continue
            await asyncio.sleep(0.05)
    finally:
        file.unlink(missing_ok=True)
    while request.action == "cancel" and run.running:
        await asyncio.sleep(0.05)
    return _read_receipt(file.with_suffix(".receipt"))


def _read_receipt(file: Path) -> str:
    receipt = _Receipt.model_validate_json(file.read_bytes())
    file.unlink()
    if receipt.refused:
        raise BadInput(receipt.text)
    return receipt.text
