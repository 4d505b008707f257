"""Ends the processes that a test left running. Jobs outlive their run by design."""

import contextlib
from pathlib import Path

import psutil

from tests.support.waiting import wait_for


@contextlib.contextmanager
def ending_leftovers(*folders):
    """On leaving, kills what was started meanwhile and belongs to one of these scratch folders."""
    earlier = set(psutil.pids())

    def none_left():
        found = [p for pid in set(psutil.pids()) - earlier for p in _family(pid, folders)]
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return not found

    try:
        yield
    finally:
        wait_for(none_left)  # a daemon may start another run as we go


def _family(pid, folders):
    """The process and its descendants, if its HOME or its output is in one of the folders."""
    try:
        process = psutil.Process(pid)
        # A supervisor has an empty environment, but its stderr is the job's log.
        paths = [file.path for file in process.open_files() if file.fd in (1, 2)]
        paths.append(process.environ().get("HOME", "/"))
        if any(Path(path).is_relative_to(folder) for path in paths for folder in folders):
            return [process, *process.children(recursive=True)]
    except psutil.Error:  # it has ended, or is another user's
        pass
    return []


def is_alive(process):
    """An orphan that has ended stays a zombie where nothing reaps it, as in some containers."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
