"""Keeps the machine from sleeping while a run lasts."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

# Each prevents sleep until `cat` ends, which is when our end of its pipe closes: even on kill -9.
_INHIBITORS = (
    ("systemd-inhibit", "--what=sleep", "--who=autopilot", "--why=A run is in progress", "cat"),
    ("caffeinate", "-i", "cat"),
)


@contextmanager
def keeping_awake() -> Iterator[None]:
    """Does nothing where the system has no way, or refuses."""
    command = next((each for each in _INHIBITORS if shutil.which(each[0])), None)
    with ExitStack() as stack:
        if command:
            with suppress(OSError):
                inhibitor = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # with no terminal, it cannot ask for a password
                )
                stack.enter_context(inhibitor)
                stack.callback(inhibitor.kill)  # which it cannot ignore, since it is waited for
        yield
