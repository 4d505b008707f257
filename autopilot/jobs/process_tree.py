"""Finds and ends every process of a job. Part of the supervisor: the standard library only.

Agents start their tools in sessions of their own, so a process group does not hold them. A
variable in the environment marks them instead; on Linux, so does descent from the supervisor.
"""

import os
import signal
import sys
import time
from collections.abc import Callable

_PR_SET_CHILD_SUBREAPER = 36
_KILL_TIMEOUT = 10  # a process that is stuck in the kernel, or is root's, cannot be ended

_Process = tuple[int, int, bool, float]  # its id, its parent, whether it is marked, its CPU seconds


def adopt_orphans() -> bool:
    """Makes this process the parent of any descendant that loses its own, where that can be."""
    if sys.platform != "linux":
        return False
    import ctypes

    return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def find(marker: str, ancestor: int | None = None) -> set[int]:
    """The live processes that have the marker or descend from `ancestor`, and their children."""
    return set(_select(f"{marker}=".encode(), ancestor)) - {os.getpid()}


def cpu_seconds_below(ancestor: int) -> dict[int, float]:
    """What each of its live descendants has used, with their own children that have ended."""
    return _select(None, ancestor)


def send(pids: set[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            continue


def end(
    marker: str,
    grace: float,
    ancestor: int | None = None,
    pause: Callable[[float], object] = time.sleep,
) -> None:
    """TERM, then KILL for what is left after `grace`. `pause` passes the time between scans."""
    started = time.monotonic()
    terminated: set[int] = set()
    delay = 0.005
    while pids := find(marker, ancestor):
        waited = time.monotonic() - started
        if waited > grace + _KILL_TIMEOUT:
            return
        if waited > grace:
            send(pids, signal.SIGKILL)
        else:
            send(pids - terminated, signal.SIGTERM)
            terminated |= pids
        pause(delay)
        delay = min(2 * delay, 0.1)


def _select(mark: bytes | None, ancestor: int | None) -> dict[int, float]:
    table = _from_proc(mark) if sys.platform == "linux" else _from_ps(mark)
    found = {pid for pid, parent, marked, _ in table if marked or parent == ancestor}
    while more := {pid for pid, parent, _, _ in table if parent in found} - found:
        found |= more
    return {pid: cpu_seconds for pid, _, _, cpu_seconds in table if pid in found}


def _from_proc(mark: bytes | None) -> list[_Process]:
    table, ticks = [], os.sysconf("SC_CLK_TCK")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        if fields and fields[0] != b"Z":
            marked = mark is not None and mark in _read(f"/proc/{pid}/environ")
            table.append((int(pid), int(fields[1]), marked, sum(map(int, fields[11:15])) / ticks))
    return table


def _from_ps(mark: bytes | None) -> list[_Process]:
    import subprocess

    argv = ["/bin/ps", "-axESww", "-o", "pid=,ppid=,stat=,time=,command="]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as ps:
        try:
            listing = ps.communicate(timeout=_KILL_TIMEOUT)[0]
        finally:
            ps.kill()
    rows = [line.split(None, 4) for line in listing.splitlines()]
    return [
        (int(row[0]), int(row[1]), mark is not None and mark in row[4], _seconds(row[3]))
        for row in rows
        if len(row) == 5 and row[0].isdigit() and row[2][:1] != b"Z" and int(row[0]) != ps.pid
    ]


def _seconds(time: bytes) -> float:
    """From `12:03.45`, whose decimal mark goes by the locale."""
    minutes, _, seconds = time.partition(b":")
    return 60 * int(minutes) + float(seconds.replace(b",", b"."))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:  # it has ended, or is somebody else's
        return b""
