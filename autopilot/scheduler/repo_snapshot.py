"""One repository as a round finds it: its runs, its launches and its inbox."""

from collections.abc import Iterator
from dataclasses import dataclass

from autopilot.runs.identity import RUN_LOCK
from autopilot.runs.inbox import Inbox
from autopilot.runs.spec import RUN_FILE, RunSpec, read_spec
from autopilot.scheduler.file_watcher import FileWatcher, modified
from autopilot.scheduler.launches import Launch, LaunchRecord, slots
from autopilot.storage.state_paths import RepoStateDir


@dataclass(frozen=True)
class FoundRun:
    slot: LaunchRecord
    spec: RunSpec
    written_at: float
    running: bool


class RepoSnapshot:
    def __init__(self, home: RepoStateDir, lookout: FileWatcher) -> None:
        self.home, self._lookout = home, lookout
        self.launches: dict[LaunchRecord, Launch] = {
            slot: launch for slot in slots(home) if (launch := slot.read())
        }
        # Before the runs are read: one whose process has ended will not change again.
        self.alive = {
            slot
            for slot, launch in self.launches.items()
            if launch.ended_at is None and lookout.locked(slot.lock_file)
        }
        self.runs = list(self._runs())
        lookout.watch(home.inbox)
        self.items = {item.id: item for item in Inbox(home).items()}

    def occupied(self, target: str) -> bool:
        return any(self.launches[slot].target == target for slot in self.alive) or any(
            run.running and run.spec.is_of(target) for run in self.runs
        )

    def answered_at(self, run: str) -> float:
        replies = (item.reply for item in self.items.values() if item.run == run)
        return max((reply.at for reply in replies if reply), default=0)

    def asks(self, run: str) -> bool:
        """Also if it has been answered since."""
        return any(item.run == run for item in self.items.values())

    def record(self, slot: LaunchRecord, launch: Launch) -> None:
        slot.write(launch)
        self.launches[slot] = launch

    def _runs(self) -> Iterator[FoundRun]:
        self._lookout.watch(self.home.runs)
        for folder in sorted(self.home.runs.glob("*/")):
            file, spec = folder / RUN_FILE, read_spec(folder)
            # Runs that are done pile up, and only an answer restarts them. They are not watched.
            if spec is None or spec.ending != "done":
                self._lookout.watch(file)
            running = spec is not None and self._lookout.locked(folder / RUN_LOCK)
            if spec := read_spec(folder):  # afresh: it may have ended while we tried its lock
                yield FoundRun(LaunchRecord(self.home, folder.name), spec, modified(file), running)
