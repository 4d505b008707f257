"""One repository as a round finds it, and a cheap way to notice that it has changed since."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autopilot.runs.identity import RUN_LOCK
from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.runs.run_spec import RUN_FILE, RunSpec, read_run_spec
from autopilot.scheduler.launch import LAUNCHES, Launch, LaunchRecord
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import RepoStateDir, modified

_MTIME_PRECISION = 1.0  # seconds. Two changes this close together may leave the same time


class FileWatcher:
    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._locks: list[Path] = []
        self.dirty = False  # a change is expected, or could go unnoticed

    def watch(self, path: Path) -> None:
        """Call it before reading the file or listing the folder, so that no change is missed."""
        changed_at = self._times[str(path)] = modified(path)
        self.dirty |= abs(time.time() - changed_at) < _MTIME_PRECISION

    def locked(self, path: Path) -> bool:
        """If it is, its release will count as a change: a killed process writes no file."""
        if held := is_held(path):
            self._locks.append(path)
        return held

    def changed(self) -> bool:
        return (
            self.dirty
            or any(modified(path) != seen for path, seen in self._times.items())
            or not all(map(is_held, self._locks))
        )


@dataclass(frozen=True)
class FoundRun:
    record: LaunchRecord
    spec: RunSpec
    written_at: float
    running: bool


class RepoSnapshot:
    """Its launches, its runs and its inbox. Whatever is read is also watched."""

    def __init__(self, home: RepoStateDir, watcher: FileWatcher) -> None:
        self.home = home
        watcher.watch(folder := home.folder / LAUNCHES)
        records = (LaunchRecord(home, file.stem) for file in sorted(folder.glob("*.json")))
        self.launches = {record: launch for record in records if (launch := record.read())}
        # Before the runs are read: one whose process has ended will not change again.
        self.alive = {
            record
            for record, launch in self.launches.items()
            if launch.ended_at is None and watcher.locked(record.file("lock"))
        }
        self.runs = list(self._read_runs(watcher))
        watcher.watch(home.inbox)
        self.items = {item.id: item for item in Inbox(home).items()}

    def is_running(self, target: str) -> bool:
        return any(self.launches[record].target == target for record in self.alive) or any(
            run.running and run.spec.is_of(target) for run in self.runs
        )

    def latest_run(self, target: str) -> FoundRun | None:
        runs = (run for run in self.runs if run.spec.is_of(target))
        return max(runs, key=lambda run: run.written_at, default=None)

    def questions(self, run_folder: str) -> list[InboxItem]:
        """Answered or not."""
        return [item for item in self.items.values() if item.run == run_folder]

    def answered_at(self, run_folder: str) -> float:
        return max((item.reply.at for item in self.questions(run_folder) if item.reply), default=0)

    def save(self, record: LaunchRecord, launch: Launch) -> None:
        record.write(launch)
        self.launches[record] = launch

    def _read_runs(self, watcher: FileWatcher) -> Iterator[FoundRun]:
        watcher.watch(self.home.runs)
        for folder in sorted(self.home.runs.glob("*/")):
            file, spec = folder / RUN_FILE, read_run_spec(folder)
            # Runs that are done pile up, and only an answer restarts them. They are not watched.
            if spec is None or spec.ending != "done":
                watcher.watch(file)
            running = spec is not None and watcher.locked(folder / RUN_LOCK)
            if spec := read_run_spec(folder):  # again: it may have ended while we tried its lock
                yield FoundRun(LaunchRecord(self.home, folder.name), spec, modified(file), running)
