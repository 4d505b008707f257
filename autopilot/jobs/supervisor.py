"""Runs one stage of a job, detached from the run that asked for it.

It holds the stage lock for as long as it lives, keeps the deadlines, leaves no process behind and
writes how the stage ended. There is one per running job, so it imports as little as it can. Its
config comes on stdin, which keeps secrets off the command line and the disk.
"""

import marshal
import os
import select
import signal
import sys
import time

from autopilot.jobs import process_tree
from autopilot.jobs.log_files import Mask, RotatingFile, Tail
from autopilot.jobs.running_commands import RunningCommands

_LONGEST_LINE = 1 << 20  # of which patterns see the start
_STDERR_BYTES = 1 << 17


class SupervisorConfig:
    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str
    stdin: int  # an open file
    lock: int
    marker: str
    stage: str  # the path that the names of this stage's files begin with
    log: str
    log_bytes: int
    part_bytes: int
    wake_fifo: str  # a FIFO, written to once one of `stops` exists
    stops: dict[str, str]  # a file, and the ending that it asks for
    timeout: float
    idle_timeout: float | None
    noise: str | None
    final: str | None
    stop_file: str | None = None  # a run that began before an upgrade sends none
    final_grace: float
    term_grace: float
    masks: dict[bytes, bytes]
    stdout_masks: dict[bytes, bytes]


class Stream:
    """stdout or stderr: into the log and a file of its own, and cut into lines."""

    def __init__(
        self, config: SupervisorConfig, own: RotatingFile | Tail, masks: dict[bytes, bytes]
    ) -> None:
        log = Tail(config.log, config.log_bytes)
        self._outputs = ((Mask(config.masks), log), (Mask(masks), own))
        self._line = b""

    def record(self, chunk: bytes) -> None:
        for mask, file in self._outputs:
            file.write(mask.feed(chunk))

    def lines(self, chunk: bytes) -> list[str]:
        *whole, rest = (self._line + chunk).split(b"\n")
        self._line = rest[:_LONGEST_LINE]
        return [line.decode(errors="replace") for line in whole if line.strip()]


class Supervisor:
    def __init__(self, config: SupervisorConfig) -> None:
        self._config = config
        self._streams: dict[int, Stream] = {}
        self._stdout = self._child = -1
        self._exit_code: int | None = None
        self._childless = self._signalled = False
        self._started = self._progressed = time.monotonic()  # stands still while a laptop sleeps
        self._finished: float | None = None
        self._reaps_orphans = process_tree.adopt_orphans()
        self._wake_fifo = os.open(config.wake_fifo, os.O_RDWR | os.O_NONBLOCK)
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)

    def run(self) -> None:
        ending = self._requested_ending() or self._start() or self._watch()
        exit_code = self._exit_code
        self._ask_to_stop(ending)
        if not (self._reaps_orphans and self._childless):
            process_tree.end(self._config.marker, self._config.term_grace, os.getpid(), self._poll)
            self._reap()  # the last may have died since we looked, and init can be slow to do it
        deadline = time.monotonic() + 1  # a process beyond our reach may hold the pipes
        while self._streams and self._poll(0) and time.monotonic() < deadline:
            pass
        for stream in self._streams.values():
            stream.record(b"")
        seconds = time.monotonic() - self._started
        code = "null" if exit_code is None else exit_code
        path = f"{self._config.stage}.ended"
        with open(f"{path}.new", "w") as file:
            file.write(
                f'{{"version": 1, "ending": "{ending}", "exit_code": {code}, "seconds": {seconds}}}'
            )
        os.replace(f"{path}.new", path)

    def _start(self) -> str | None:
        config = self._config
        (self._stdout, out), (stderr, err) = os.pipe(), os.pipe()
        stdout = RotatingFile(f"{config.stage}.stdout", config.part_bytes)
        tail = Tail(f"{config.stage}.stderr", _STDERR_BYTES)
        self._streams[self._stdout] = Stream(config, stdout, config.stdout_masks)
        self._streams[stderr] = Stream(config, tail, config.masks)
        os.close(os.open(f"{config.stage}.started", os.O_CREAT | os.O_WRONLY, 0o600))
        try:
            os.chdir(config.cwd)
            os.environ["PATH"] = config.env.get("PATH", os.defpath)  # where posix_spawnp looks
            self._child = os.posix_spawnp(
                config.argv[0],
                config.argv,
                config.env,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, source, target)
                    for target, source in enumerate((config.stdin, out, err))
                ],
                setpgroup=0,  # a script's `kill 0` must not reach us
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores them
            )
        except (OSError, ValueError) as error:
            self._streams[stderr].record(os.fsencode(cannot_start(config.argv[0], error) + "\n"))
            return "unstartable"
        finally:
            os.close(out)
            os.close(err)
        return None

    def _watch(self) -> str:
        sandboxed = os.path.basename(self._config.argv[0]) == "bwrap"
        commands = RunningCommands(self._child, sandboxed=sandboxed)
        while self._exit_code is None:
            now = time.monotonic()
            if self._next_look(commands) <= now and commands.any():
                self._progressed = now
            deadline, ending = self._next_deadline()
            if asked := self._requested_ending():
                return asked
            if deadline <= now:
                return ending
            self._poll(max(0, min(deadline, self._next_look(commands), now + 3600) - now))
        # A shutdown signals everyone at once: that is not the program's own failure.
        return "lost" if self._signalled and self._exit_code else "exited"

    def _ask_to_stop(self, ending: str) -> None:
        """By a file that says why, since a signal would end the sandbox and all that is in it."""
        if not self._config.stop_file or self._child < 0 or self._finished is not None:
            return
        try:
            with open(self._config.stop_file, "x") as file:
                file.write(ending)
        except OSError:
            return
        deadline = time.monotonic() + self._config.final_grace
        while self._exit_code is None and (left := deadline - time.monotonic()) > 0:
            self._poll(left)

    def _next_look(self, commands: RunningCommands) -> float:
        """When to look for running commands: a few times in a silence, and last as it runs out."""
        idle = self._config.idle_timeout or float("inf")
        return min(max(self._progressed, commands.looked_at) + idle / 4, self._progressed + idle)

    def _next_deadline(self) -> tuple[float, str]:
        config = self._config
        if self._finished is not None:
            return self._finished + config.final_grace, "exited"
        idle = self._progressed + (config.idle_timeout or float("inf"))
        return min((self._started + config.timeout, "timeout"), (idle, "idle"))

    def _requested_ending(self) -> str | None:
        asked = (ending for path, ending in self._config.stops.items() if os.path.exists(path))
        return "lost" if self._signalled else next(asked, None)

    def _poll(self, timeout: float) -> bool:
        """Waits for output, a signal or a wake-up, and deals with it. False if nothing came."""
        ready = select.select([self._wake_fifo, self._signals, *self._streams], [], [], timeout)[0]
        for descriptor in ready:
            chunk = os.read(descriptor, 1 << 16)
            if descriptor in self._streams:
                self._on_output(descriptor, chunk)
        self._reap()
        return bool(ready)

    def _on_output(self, descriptor: int, chunk: bytes) -> None:
        stream = self._streams[descriptor] if chunk else self._streams.pop(descriptor)
        stream.record(chunk)
        noise, final = self._config.noise, self._config.final
        lines = stream.lines(chunk) if noise or final else []
        if chunk and (not noise or not all(_matches(noise, line) for line in lines)):
            self._progressed = time.monotonic()
        awaited = descriptor == self._stdout and self._finished is None
        if final and awaited and any(_matches(final, line) for line in lines):
            self._finished = time.monotonic()

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child:
                    self._exit_code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            self._childless = True

    def _on_signal(self, number: int, _: object) -> None:
        self._signalled |= number != signal.SIGCHLD


def cannot_start(program: str, cause: object) -> str:
    reason = getattr(cause, "strerror", cause)
    return f"Cannot start {program}: {reason}. Install it, or correct the command that names it"


def _matches(pattern: str, line: str) -> bool:
    import re

    return re.search(pattern, line) is not None


def main() -> None:
    config = SupervisorConfig()
    vars(config).update(marshal.load(sys.stdin.buffer))
    for descriptor in (config.lock, config.stdin):
        os.set_inheritable(descriptor, False)
    Supervisor(config).run()
    os._exit(0)  # the run is waiting on the lock
