"""The logs of a run's jobs, in the order in which the jobs began."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.text import printable
from autopilot.jobs.folder import LOG, RESULT, job_folder
from autopilot.jobs.journal import read_journal
from autopilot.runs.identity import RunRef


@dataclass(frozen=True)
class JobLog:
    node: str
    label: str
    at: float
    path: Path

    def read(self) -> str:
        data = self.path.read_bytes() if self.path.exists() else b""
        return printable(data.decode(errors="replace"))


def job_logs(run: RunRef, node: str | None = None) -> list[JobLog]:
    events = {e.job: e for e in read_journal(run.folder) if e.job and node in (None, e.node)}
    return [
        JobLog(event.node, event.text, event.at, job_folder(run.home, job) / LOG)
        for job, event in events.items()
    ]


def stream_logs(run: RunRef, node: str | None, *, follow: bool) -> Iterator[str]:
    """With `follow`, until the run ends."""
    shown: dict[Path, str] = {}
    ended: set[Path] = set()
    current = None
    while True:
        more_to_come = follow and run.running
        for log in job_logs(run, node):
            if log.path in ended:
                continue
            if log.path.with_name(RESULT).exists():
                ended.add(log.path)
            text, before = log.read(), shown.get(log.path)
            if text != before:
                if log.path != current:
                    when = time.strftime("%H:%M:%S", time.localtime(log.at))
                    yield f"\n== {log.node}: {log.label} ({when}) ==\n"
                yield text.removeprefix(before or "")
                shown[log.path], current = "" if log.path in ended else text, log.path
        if not more_to_come:
            return
        time.sleep(0.2)
