"""The record of each process that the daemon or `tick` starts. It outlives them both."""

import fcntl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, NonNegativeInt

from autopilot.core.base import Stored
from autopilot.scheduler.launch import AUTOPILOT, log_file, spawn
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored, write_stored

# A restarted daemon is not the run's parent, so a shell writes the exit status down.
_NOTING_STATUS = ("/bin/sh", "-c", '"$@"; echo $? > "$0"')


class Launch(Stored):
    version: Literal[1] = 1
    target: str
    command: list[str]
    started_at: float
    schedule: str | None = None
    due: AwareDatetime | None = None  # the due time that it answers for
    ended_at: float | None = None  # set once its end has been dealt with
    status: int | None = None
    failures: NonNegativeInt = 0  # in a row
    looks: NonNegativeInt = 0  # at a parked run, since a person last did something
    given_up: bool = False  # at a person's word


@dataclass(frozen=True)
class LaunchRecord:
    """Holds the latest launch of one schedule, or of one run's folder."""

    home: RepoStateDir
    name: str

    @classmethod
    def of_schedule(cls, home: RepoStateDir, id: str) -> "LaunchRecord":
        return cls(home, f"schedule.{id}")  # no run's folder has a dot in its name

    @property
    def lock_file(self) -> Path:
        """Locked for as long as the process lives."""
        return self._file("lock")

    def read(self) -> Launch | None:
        return read_stored(self._file("json"), Launch)  # a damaged one loses only a back-off

    def write(self, launch: Launch) -> None:
        write_stored(self._file("json"), launch)

    def announce(self, launch: Launch) -> None:
        """Before `start`, so that a crash between the two leaves a launch that never began."""
        self._file("exit").unlink(missing_ok=True)
        self.write(launch)

    def start(self, launch: Launch) -> None:
        argv = [*_NOTING_STATUS, str(self._file("exit")), *AUTOPILOT, *launch.command]
        with self.lock_file.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            spawn(self.home, argv, log_file(self.home, launch.command), handing_on=[lock.fileno()])

    def exit(self) -> tuple[int, float] | None:
        """The status and its time. None if the shell died too, or never started."""
        with suppress(FileNotFoundError, ValueError):
            return int(self._file("exit").read_bytes()), self._file("exit").stat().st_mtime
        return None

    def forget(self) -> None:
        """Only while it is one's turn, since nobody else may be about to take the lock."""
        for suffix in ("exit", "lock", "json"):
            self._file(suffix).unlink(missing_ok=True)

    def _file(self, suffix: str) -> Path:
        return launches_folder(self.home) / f"{self.name}.{suffix}"


def launches_folder(home: RepoStateDir) -> Path:
    return home.folder / "launches"


def slots(home: RepoStateDir) -> list[LaunchRecord]:
    return [LaunchRecord(home, file.stem) for file in sorted(launches_folder(home).glob("*.json"))]
