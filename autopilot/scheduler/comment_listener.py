"""Starts the process that reads a repository's comments, while something there waits for one.

A run reads them itself. The forge's client and the settings are too heavy for the daemon.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autopilot.runs.comment_ledger import comments_folder, read_ledger, stops
from autopilot.scheduler.launch import Launch, LaunchRecord
from autopilot.scheduler.locks import scheduler_lock
from autopilot.scheduler.repo_snapshot import FileWatcher, RepoSnapshot
from autopilot.scheduler.restart_policy import closed
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import user_folder

ONCE = ["inbox", "--sync"]
FOLLOW = [*ONCE, "--follow"]


@dataclass(frozen=True)
class ListenerRecord(LaunchRecord):
    """Apart from the launches of runs, since it takes none of their room and is no run's."""

    name: str = "listener"

    def file(self, suffix: Literal["json", "lock", "exit"]) -> Path:
        return comments_folder(self.home) / f"{self.name}.{suffix}"

    def latest(self, watcher: FileWatcher, now: float) -> Launch | None:
        """With its end recorded, if it has ended."""
        launch = self.read()
        if launch and launch.ended_at is None and not watcher.locked(self.file("lock")):
            status, ended_at = self.exit() or (None, now)
            launch = closed(launch, status, ended_at, failed=status != 0)
            self.write(launch)
        return launch


def why_listen(repo: RepoSnapshot, watcher: FileWatcher) -> Literal["show", "read"] | None:
    """None where the forge is local, where nothing waits, and where a run is listening."""
    if any(run.running for run in repo.runs):
        return None
    watcher.watch(comments_folder(repo.home))
    items, ledger = repo.items.values(), read_ledger(repo.home)
    if ledger is None:
        return "show" if any(item.issue and not item.reply for item in items) else None
    if stops(items, ((run.spec, run.written_at) for run in repo.runs)).difference(ledger.seen):
        return "show"
    return "read" if ledger.is_waiting else None


def is_daemon_running() -> bool:
    with scheduler_lock():  # or a daemon that is starting could find its lock taken
        return is_held(user_folder() / "daemon.lock")
