"""One repository as a round finds it: its runs, its launches and its inbox."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from autopilot.runs.identity import RunFolder, RunInfo
from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.scheduler.file_watcher import FileWatcher, modified
from autopilot.scheduler.launches import Launch, LaunchRecord, slots
from autopilot.storage.state_paths import RepoStateDir


@dataclass(frozen=True)
class FoundRun:
    slot: LaunchRecord
    info: RunInfo
    written_at: float
    running: bool


class RepoSnapshot:
    def __init__(
        self, home: RepoStateDir, lookout: FileWatcher, warn: Callable[[str], None]
    ) -> None:
        self.home, self._lookout, self._warn = home, lookout, warn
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
        self.items = {item.id: item for item in self._items()}

    def occupied(self, target: str) -> bool:
        return any(self.launches[slot].target == target for slot in self.alive) or any(
            run.running and run.info.is_of(target) for run in self.runs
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
            run, file = RunFolder(self.home, folder), folder / "run.json"
            info, running = self._info(run), False
            # Runs that are done pile up, and only an answer stirs them. They cost no watching.
            if info is None or info.ending != "done":
                self._lookout.watch(file)
            if info:
                running = self._lookout.locked(run.lock_file)
            if info := self._info(run):  # afresh: it may have ended while we tried its lock
                yield FoundRun(LaunchRecord(self.home, folder.name), info, modified(file), running)

    def _info(self, run: RunFolder) -> RunInfo | None:
        try:
            return run.info()
        except ValidationError:
            self._warn(f"{run.folder}/run.json is damaged. Running its plan by hand mends it")
            return None

    def _items(self) -> Iterator[InboxItem]:
        self._lookout.watch(self.home.inbox)
        inbox = Inbox(self.home)
        for file in self.home.inbox.glob("*.json"):
            try:
                if item := inbox.get(file.stem):
                    yield item
            except ValidationError:
                self._warn(f"{file} is damaged. Remove it, and its question is asked again")
