"""live.json: what each node is doing this second. Only for display, and only while a run lasts."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autopilot.storage.atomic_write import write_atomically


@dataclass(frozen=True)
class LiveStatus:
    since: float  # when the node began its present stretch of work
    activity: str = ""
    waiting: bool = False
    cost_usd: float | None = None  # of jobs that are still running
    worker: str | None = None


class LiveFile:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "live.json"
        self._shown: dict[str, LiveStatus] | None = None

    def show(self, nodes: dict[str, LiveStatus]) -> None:
        if nodes != self._shown:
            document = {"version": 1, "nodes": {id: vars(doing) for id, doing in nodes.items()}}
            write_atomically(self._path, json.dumps(document), durable=False)
            self._shown = nodes

    def read(self) -> dict[str, LiveStatus]:
        with suppress(FileNotFoundError, ValueError):
            nodes = json.loads(self._path.read_bytes())["nodes"]
            return {id: LiveStatus(**doing) for id, doing in nodes.items()}
        return {}
