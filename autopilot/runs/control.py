"""Who is in charge of a run, and how others reach it: its lock, signals, and stored requests."""

import asyncio
import secrets
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from filelock import FileLock, Timeout

from autopilot.core.base import Stored
from autopilot.core.delivery import ProposedAmendment
from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.state import NodeState
from autopilot.processes.run import stopping_when
from autopilot.runs.identity import RUN_LOCK, RunRef
from autopilot.runs.inbox import item_id
from autopilot.storage.stored_json import read_folder, read_stored, write_stored

# "cancel" stops the jobs and keeps their edits; "leave" lets them run on, to be adopted.
StopMode = Literal["cancel", "leave"]
_SIGNALS: dict[signal.Signals, StopMode] = {
    signal.SIGINT: "cancel",
    signal.SIGTERM: "leave",
    signal.SIGHUP: "leave",
}
_LOCK_TIMEOUT = 0.3  # `status` tries the lock for an instant; that is not another run

CHANGED = "that has changed since it was shown, so nothing was done. Look at it again"


class AlreadyRunning(Exception):
    pass


class Request(Stored):
    version: int = 1
    action: Literal["retry", "skip", "cancel", "amend", "revert"]
    amendment: ProposedAmendment | None = None
    node: str = ""
    note: str = ""
    id: str = ""  # one that has it is served once, however often it is sent
    seen: str = ""  # the `node_version` that the person was shown, if they were shown one

    def check(self, record: NodeState | None) -> None:
        """The run has the last word: the node may have moved on while the request lay there."""
        if record and self.seen and self.seen != node_version(record):
            raise BadInput(CHANGED)


def node_version(record: NodeState) -> str:
    """Changes with what a `retry` or `skip` would do, and not with each step of work in hand."""
    if record.parked and record.stop:
        return item_id(record.stop.item)
    steps = record.seq - bool(record.worktree)  # the step that makes one for a person is no news
    return item_id(record.status, record.error, steps) if record.finished else "unfinished"


class _Response(Stored):
    refused: bool
    text: str


class Control:
    """Held by the run's one writer."""

    def __init__(self, run: RunRef) -> None:
        self.stopping: StopMode | None = None
        self.has_deadline = True  # False where another run enforces it
        self.on_stop: Callable[[], None] = lambda: None
        self._requests = run.folder / "requests"

    def stop(self, mode: StopMode) -> None:
        self.stopping = self.stopping or mode
        self.on_stop()

    def is_stopping(self) -> bool:
        """Also sees a `cancel` that the engine cannot take, because it waits for a program."""
        requests = read_folder(self._requests, Request, "*.request").values()
        if any(request.action == "cancel" for request in requests):
            self.stop("cancel")
        return self.stopping is not None

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        # A run under `nohup` has been told to ignore a hang-up.
        nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        wanted = [n for n in _SIGNALS if n != signal.SIGHUP or not nohup]
        for number in wanted:
            loop.add_signal_handler(number, self.stop, _SIGNALS[number])
        try:
            yield
        finally:
            for number in wanted:
                loop.remove_signal_handler(number)

    async def serve(self, handle: Callable[[Request], Awaitable[str]]) -> None:
        """Takes each request that has been left. `handle` refuses one by raising BadInput."""
        for file, request in read_folder(self._requests, Request, "*.request").items():
            if not (receipt := file.with_suffix(".receipt")).exists():
                try:
                    response = _Response(refused=False, text=await handle(request))
                except BadInput as refusal:
                    response = _Response(refused=True, text=refusal.problems[0].message)
                write_stored(receipt, response, durable=bool(request.id))
            file.unlink(missing_ok=True)


@contextmanager
def take_control(run: RunRef, *, timeout: float = _LOCK_TIMEOUT) -> Iterator[Control]:
    run.home.create()
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run.folder / RUN_LOCK).acquire(timeout=timeout)
    except Timeout:
        raise AlreadyRunning from None
    control = Control(run)
    with lock, stopping_when(control.is_stopping):
        yield control


async def send(
    run: RunRef, request: Request, serve_alone: Callable[[Control], Awaitable[None]]
) -> str:
    """Leaves the request for the run. While there is no run, takes its place to serve it."""
    run.home.create()
    name = request.id or f"{time.time_ns()}-{secrets.token_hex(2)}"
    file = run.folder / "requests" / f"{name}.request"
    write_stored(file, request, durable=False)
    try:
        while file.exists():
            with suppress(AlreadyRunning), take_control(run, timeout=0) as control:
                await serve_alone(control)
                continue
            await asyncio.sleep(0.05)
    finally:
        file.unlink(missing_ok=True)
    while request.action == "cancel" and run.running:
        await asyncio.sleep(0.05)
    if not (response := read_stored(file.with_suffix(".receipt"), _Response)):
        raise InfrastructureError(f"{file} or its answer was lost")
    if not request.id:
        file.with_suffix(".receipt").unlink()
    if response.refused:
        raise BadInput(response.text)
    return response.text
