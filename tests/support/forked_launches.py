"""Has the scheduler fork what it launches, so that it shares our imports and our audit hooks."""

import os
import subprocess
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

from autopilot.scheduler import launch


def fork_launches():
    """Only for `tick`, which has no threads."""
    launch.subprocess = SimpleNamespace(Popen=_fork, DEVNULL=subprocess.DEVNULL)


def _fork(argv, *, cwd, stdout, pass_fds, **_):
    if pid := os.fork():
        return SimpleNamespace(pid=pid, wait=lambda: None)
    try:
        os.setsid()
        os.chdir(cwd)
        os.dup2(stdout.fileno(), 1)
        os.dup2(stdout.fileno(), 2)
        _release_other_locks(pass_fds)
        start = argv.index(launch.AUTOPILOT[0])
        if not (child := os.fork()):
            os._exit(_main(argv[start + len(launch.AUTOPILOT) :]))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if start:  # as the shell around it does
            Path(argv[start - 1]).write_text(f"{status if status >= 0 else 128 - status}\n")
    finally:
        os._exit(0)


def _release_other_locks(kept):
    """As `exec` would, or they would outlive a `tick` that is killed. The numbers stay taken."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, nothing, *kept}:
        os.dup2(nothing, descriptor, inheritable=False)


def _main(args):
    from autopilot.cli.main import main

    sys.argv = ["autopilot", *args]
    try:
        return int(main() or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
