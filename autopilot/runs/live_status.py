"""What each node is doing this second, for display. While a run lasts, it is in live.json."""

from pathlib import Path

from autopilot.core.base import Stored
from autopilot.core.state import State
from autopilot.jobs.folder import RESULT, STAGE_LOCK, job_folder
from autopilot.runs.identity import RunRef
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import modified
from autopilot.storage.stored_json import read_stored, write_stored

LIVE_FILE = "live.json"


class LiveStatus(Stored):
    since: float  # when the node was last started
    activity: str = ""
    waiting: bool = False
    cost_usd: float | None = None  # of jobs that are still running
    estimated: bool = False
    worker: str | None = None


class _LiveFile(Stored):
    version: int = 1
    nodes: dict[str, LiveStatus]


def read_live(folder: Path) -> dict[str, LiveStatus]:
    live = read_stored(folder / LIVE_FILE, _LiveFile)
    return live.nodes if live else {}


def left_working(run: RunRef, state: State) -> dict[str, LiveStatus]:
    """The nodes whose jobs on this machine have outlived their run."""
    if state.status != "in_progress":
        return {}
    activity = "its job works on, though the run has stopped"
    return {
        node: LiveStatus(since=modified(lock), activity=activity)
        for node, record in state.nodes.items()
        if not record.finished
        for lock in job_folder(run.home, f"{run.jobs_name(state)}/{node}").glob(f"*/{STAGE_LOCK}")
        if not lock.with_name(RESULT).exists() and is_held(lock)
    }


def write_live(folder: Path, nodes: dict[str, LiveStatus]) -> None:
    write_stored(folder / LIVE_FILE, _LiveFile(nodes=nodes), durable=False)
