"""Starts autopilot in a process that outlives its starter, and keeps the record of that."""

import fcntl
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field, NonNegativeInt

from autopilot.core.base import Stored
from autopilot.storage.state_paths import RepoStateDir, folder_name
from autopilot.storage.stored_json import read_stored, write_stored

# Without -P, a module in the user's checkout could stand in for one of ours.
AUTOPILOT = (sys.executable, "-P", "-m", "autopilot")
LAUNCHES = "launches"  # in a repository's state folder

_KEPT_BYTES = 200_000
_KEPT_LOGS = 200


class Launch(Stored):
    """One process that the daemon or `tick` started."""

    version: Literal[1] = 1
    target: str
    command: list[str]
    started_at: float
    schedule: str | None = None
    due: AwareDatetime | None = None  # the due time that it was started for
    ended_at: float | None = None  # set once its end has been dealt with
    status: int | None = None
    failures: NonNegativeInt = 0  # in a row
    polls: NonNegativeInt = Field(default=0, alias="looks")  # of a parked run, since a person acted
    given_up: bool = False  # a person rejected the failure notice


@dataclass(frozen=True)
class LaunchRecord:
    """The files that hold the latest launch of one schedule, or of one run's folder."""

    home: RepoStateDir
    name: str

    @classmethod
    def of_schedule(cls, home: RepoStateDir, id: str) -> "LaunchRecord":
        return cls(home, f"schedule.{id}")  # no run's folder has a dot in its name

    def file(self, suffix: Literal["json", "lock", "exit"]) -> Path:
        """The lock is held for as long as the process lives."""
        return self.home.folder / LAUNCHES / f"{self.name}.{suffix}"

    def read(self) -> Launch | None:
        return read_stored(self.file("json"), Launch)  # a damaged one loses only a back-off

    def write(self, launch: Launch) -> None:
        if launch.ended_at is None:  # or the last process's status would be taken for this one's
            self.file("exit").unlink(missing_ok=True)
        write_stored(self.file("json"), launch)

    def start(self, launch: Launch) -> None:
        """After `write`, so that a crash between the two leaves a launch that never began."""
        # A restarted daemon is not the run's parent, so a shell writes the exit status down.
        shell = ["/bin/sh", "-c", '"$@"; echo $? > "$0"', str(self.file("exit"))]
        with self.file("lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            start_detached(self.home, launch.command, wrapper=shell, pass_fds=[lock.fileno()])

    def exit(self) -> tuple[int, float] | None:
        """The status and its time. None if the shell died too, or never started."""
        with suppress(FileNotFoundError, ValueError):
            return int(self.file("exit").read_bytes()), self.file("exit").stat().st_mtime
        return None

    def delete(self) -> None:
        """Only under the scheduler lock, so that nobody is about to take this record's lock."""
        for suffix in ("exit", "lock", "json"):
            self.file(suffix).unlink(missing_ok=True)


def start_detached(
    home: RepoStateDir,
    command: list[str],
    wrapper: Sequence[str] = (),
    pass_fds: Sequence[int] = (),
) -> int:
    """`command` is autopilot's arguments. Returns the process id."""
    home.create()
    log = log_file(home, command)
    _make_room(log)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*wrapper, *AUTOPILOT, *command],
            cwd=home.checkout,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=pass_fds,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie
    return process.pid


def log_file(home: RepoStateDir, command: Sequence[str]) -> Path:
    """Where the output of this command goes."""
    label = "-".join(Path(word).name for word in command[:3] if not word.startswith("-"))
    return home.folder / "output" / f"{folder_name(label, shlex.join(command))}.log"


def trim_log(log: Path) -> None:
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
    trim_log(log)
    log.touch()
    logs = sorted(log.parent.glob("*.log"), key=lambda file: file.stat().st_mtime)
    for old in logs[:-_KEPT_LOGS]:
        old.unlink(missing_ok=True)
