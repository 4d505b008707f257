"""Starts autopilot in a process that outlives its starter."""

import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from autopilot.storage.state_paths import RepoStateDir, folder_name

# Without -P, a module in the user's checkout could stand in for one of ours.
AUTOPILOT = (sys.executable, "-P", "-m", "autopilot")

_KEPT_BYTES = 200_000
_KEPT_LOGS = 200


def start_detached(home: RepoStateDir, command: list[str]) -> int:
    """`command` is autopilot's arguments. Returns the process id."""
    return spawn(home, [*AUTOPILOT, *command], log_file(home, command))


def log_file(home: RepoStateDir, command: Sequence[str]) -> Path:
    """Where the output of this command goes."""
    label = "-".join(Path(word).name for word in command[:3] if not word.startswith("-"))
    return home.folder / "output" / f"{folder_name(label, shlex.join(command))}.log"


def spawn(
    home: RepoStateDir, argv: Sequence[str], log: Path, *, handing_on: Sequence[int] = ()
) -> int:
    home.create()
    _make_room(log)
    with log.open("ab") as output:
        process = subprocess.Popen(
            argv,
            cwd=home.checkout,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=handing_on,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie
    return process.pid


def trim(log: Path) -> None:
    """Cuts a log down to its end. In place, since its writer may still be appending."""
    if log.exists() and log.stat().st_size > 2 * _KEPT_BYTES:
        with log.open("r+b") as file:
            file.seek(-_KEPT_BYTES, 2)
            end = file.read()
            file.seek(0)
            file.write(end)
            file.truncate()


def _make_room(log: Path) -> None:
    log.parent.mkdir(exist_ok=True)
    trim(log)
    log.touch()
    logs = sorted(log.parent.glob("*.log"), key=lambda file: file.stat().st_mtime)
    for old in logs[:-_KEPT_LOGS]:
        old.unlink(missing_ok=True)
