"""The locks that the daemon and `tick` share, and whether either of them is running."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import user_folder

_TICK_INTERVAL = 25 * 3600  # seconds; cron may call `tick` just once a night


class DaemonRunning(Exception):
    pass


@contextmanager
def scheduler_lock() -> Iterator[None]:
    """Held by whoever changes a schedule or starts a run."""
    with _open("turn.lock") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def daemon_lock() -> Iterator[None]:
    with _open("daemon.lock") as file:
        with scheduler_lock():  # `is_scheduler_running` takes the daemon's lock for a moment
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DaemonRunning from None
        yield


def note_tick() -> None:
    with _open("ticked"):
        (user_folder() / "ticked").touch()


def is_scheduler_running() -> bool:
    with suppress(FileNotFoundError):
        if time.time() - (user_folder() / "ticked").stat().st_mtime < _TICK_INTERVAL:
            return True
    return is_daemon_running()


def is_daemon_running() -> bool:
    with scheduler_lock():
        return is_held(user_folder() / "daemon.lock")


def _open(name: str) -> BinaryIO:
    user_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return (user_folder() / name).open("ab")
