"""The one way to run a program and wait for it, other than as a job. Each has a deadline.

asyncio is imported where it is used: `status` cannot afford to load it.
"""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

_TERM_GRACE = 2  # seconds from SIGTERM, on which git removes its lock files, to SIGKILL
_SLOW = 2  # `stopping_when` leaves a program alone for this long
_POLL_EVERY = 0.1
_CHUNK = 1 << 16
_MAX_ERR = 1 << 20  # bytes. The end is kept
_MAX_PIPE = 1 << 20  # the most that a pipe holds

CutShort = Literal["timeout", "stopped"]

_stop_conditions: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("stops", default=())
_groups: set[int] = set()  # of the programs that are running


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    timeout: float
    env: Mapping[str, str] | None = None
    cwd: Path | None = None
    stdin: bytes = b""
    on_output: Callable[[bytes], None] | None = None  # gets stdout in pieces, and none is kept
    cancel_grace: float = 0  # how long it may go on after the task that awaits it is cancelled
    stop_grace: float = 0  # and after `stopping_when` has found it slow


@dataclass(frozen=True)
class Ended:
    code: int  # negative if it was killed, or cut short
    out: bytes
    err: bytes
    cut_short: CutShort | None = None


class EnoughOutput(Exception):
    """Raised by `on_output` to end the program, which then counts as having succeeded."""


def run_blocking(program: Program) -> Ended:
    """Raises OSError if it cannot start."""
    with closing(_Process(program)) as process:
        process.wait()
        return process.result()


async def run(program: Program) -> Ended:
    """Raises OSError if it cannot start. If cancelled, it ends the program and its children."""
    import asyncio

    loop, ready, cancelled = asyncio.get_running_loop(), asyncio.Event(), None
    with closing(_Process(program)) as process:
        while not process.advance():
            descriptors, timer = process.descriptors, loop.call_later(process.pause, ready.set)
            for descriptor in descriptors:
                loop.add_reader(descriptor, ready.set)
            try:
                ready.clear()
                await ready.wait()
            except asyncio.CancelledError as error:
                cancelled = error
                process.stop_within(program.cancel_grace)
            finally:
                timer.cancel()
                for descriptor in descriptors:
                    loop.remove_reader(descriptor)
        if cancelled:
            raise cancelled
        return process.result()


@contextmanager
def stopping_when(condition: Callable[[], bool]) -> Iterator[None]:
    """For work that is not cancelled, because it must still save edits on its way out.

    While the condition holds, a program here that is slow and waits for a child is ended.
    """
    token = _stop_conditions.set((*_stop_conditions.get(), condition))
    try:
        yield
    finally:
        _stop_conditions.reset(token)


def terminate_all() -> None:
    for group in list(_groups):
        _signal_group(group, signal.SIGTERM)


class _Process:
    """It is over when the program exits, even if a child of it still holds the pipes."""

    def __init__(self, program: Program) -> None:
        with _as_file(program.stdin) as stdin:
            self._popen = subprocess.Popen(
                program.argv,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=program.env,
                cwd=program.cwd,
                # A group, to end its children with it; and no terminal to ask for a password on.
                start_new_session=True,
            )
        _groups.add(self._popen.pid)
        assert self._popen.stdout and self._popen.stderr
        self._resources = ExitStack()
        self._out, self._err = bytearray(), bytearray()
        out, err = map(self._resources.enter_context, (self._popen.stdout, self._popen.stderr))
        self._pipes = {
            out.fileno(): program.on_output or self._out.extend,
            err.fileno(): self._keep_error,
        }
        for pipe in self._pipes:
            os.set_blocking(pipe, False)
        self._exit: list[int] = []  # readable once it has exited, where the system can say so
        with suppress(AttributeError, OSError):
            self._exit = [os.pidfd_open(self._popen.pid)]
            self._resources.callback(os.close, self._exit[0])
        self._stop_grace = program.stop_grace
        self._next_stop_check = time.monotonic() + _SLOW
        self._deadline = time.monotonic() + program.timeout
        self._cause: CutShort | Literal["enough"] = "timeout"
        self._terminated = False

    @property
    def descriptors(self) -> list[int]:
        """Call `advance` when one of these is readable, or else after `pause` seconds."""
        return [*self._pipes, *(self._exit if self._popen.returncode is None else ())]

    @property
    def pause(self) -> float:
        return _POLL_EVERY if self.descriptors else 0.001

    def advance(self) -> bool:
        """Reads what is there, and sends any signal that is due. True once it is over."""
        exited, now = self._popen.poll() is not None, time.monotonic()
        self._read(_MAX_PIPE if exited else _CHUNK)
        if self._terminated:
            return (exited and not self._pipes) or now >= self._deadline
        if not exited and now >= self._next_stop_check:
            self._next_stop_check = now + _POLL_EVERY
            if any(holds() for holds in _stop_conditions.get()) and self._has_children():
                self.stop_within(self._stop_grace)
        if not exited and time.monotonic() >= self._deadline:
            _signal_group(self._popen.pid, signal.SIGTERM)
            self._terminated, self._deadline = True, now + _TERM_GRACE
        return exited

    def wait(self) -> None:
        while not self.advance():
            poll = select.poll()
            for descriptor in self.descriptors:
                poll.register(descriptor, select.POLLIN)
            poll.poll(self.pause * 1000)

    def stop_within(self, seconds: float) -> None:
        if not self._terminated and (deadline := time.monotonic() + seconds) < self._deadline:
            self._deadline, self._cause = deadline, "stopped"

    def result(self) -> Ended:
        out, err = bytes(self._out), bytes(self._err)
        if self._cause == "enough":
            return Ended(0, out, err)
        if self._terminated:
            return Ended(-signal.SIGTERM, out, err, self._cause)
        return Ended(self._popen.returncode, out, err)

    def close(self) -> None:
        with self._resources:
            if self._popen.returncode is None and not self._terminated:  # after an exception
                self._pipes = dict.fromkeys(self._pipes, _discard)
                self.stop_within(0)
                self.wait()
            _groups.discard(self._popen.pid)
            if self._terminated:
                _signal_group(self._popen.pid, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):  # it is stuck in the kernel
                    self._popen.wait(_TERM_GRACE)
            else:
                for pipe in self._pipes:
                    _discard_in_background(pipe)

    def _read(self, most: int) -> None:
        for pipe in list(self._pipes):
            with suppress(BlockingIOError):
                for _ in range(most // _CHUNK + 1):
                    if not (data := os.read(pipe, _CHUNK)):
                        del self._pipes[pipe]
                        break
                    try:
                        self._pipes[pipe](data)
                    except EnoughOutput:
                        self.stop_within(0)
                        self._pipes[pipe], self._cause = _discard, "enough"

    def _keep_error(self, data: bytes) -> None:
        self._err += data
        del self._err[:-_MAX_ERR]

    def _has_children(self) -> bool:
        import psutil

        with suppress(psutil.Error):
            return bool(psutil.Process(self._popen.pid).children())
        return False


@contextmanager
def _as_file(data: bytes) -> Iterator[BinaryIO | int]:
    if not data:
        yield subprocess.DEVNULL
        return
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _discard(data: bytes) -> None:
    pass


def _discard_in_background(pipe: int) -> None:
    """What a hook has left running is the user's, and would die of SIGPIPE with no reader."""
    os.set_blocking(pipe, True)
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.call(
            ["/bin/sh", "-c", "exec 3<&0; cat <&3 >/dev/null 2>&1 &"],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
            timeout=_TERM_GRACE,
        )
