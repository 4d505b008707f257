"""live.json: what each node is doing this second. Only for display, and only while a run lasts."""

from pathlib import Path

from autopilot.core.base import Stored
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


def write_live(folder: Path, nodes: dict[str, LiveStatus]) -> None:
    write_stored(folder / LIVE_FILE, _LiveFile(nodes=nodes), durable=False)
