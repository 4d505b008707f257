"""The logs of a run's jobs, in the order in which the jobs began."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autopilot.core.problems import BadInput
from autopilot.core.text import printable
from autopilot.jobs.folder import LOG, RESULT, job_folder
from autopilot.jobs.journal import read_journal
from autopilot.runs.identity import RunRef
from autopilot.runs.log_text import LogText

Style = Literal["folded", "full", "raw"]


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


def secret_mask(run: RunRef) -> Callable[[str], str]:
    """Logs are most wanted when something is broken, so bad settings do not stand in the way."""
    from autopilot.config.secrets import known_secrets
    from autopilot.config.settings import read_settings
    from autopilot.core.settings import Settings

    try:
        settings, _ = read_settings(run.home.checkout)
    except BadInput:
        settings = Settings()
    return known_secrets(settings, run.home.checkout, os.environ).mask


def stream_logs(run: RunRef, node: str | None, *, follow: bool, style: Style) -> Iterator[str]:
    """With `follow`, until the run ends."""
    mask = secret_mask(run)
    read: dict[Path, tuple[str, LogText]] = {}
    ended: set[Path] = set()
    current = None
    while True:
        more_to_come = follow and run.running
        for log in job_logs(run, node):
            if log.path in ended:
                continue
            if log.path.with_name(RESULT).exists() or not more_to_come:
                ended.add(log.path)
            text, is_new = log.read(), log.path not in read
            if is_new or not text.startswith(read[log.path][0]):  # or it has dropped its start
                read[log.path] = "", LogText(mask, full=style == "full")
            before, reader = read[log.path]
            added = text.removeprefix(before)
            shown = added if style == "raw" else reader.add(added, ended=log.path in ended)
            read[log.path] = text, reader
            if log.path in ended:
                del read[log.path]
            if log.path != current and (shown or is_new):
                when = time.strftime("%H:%M:%S", time.localtime(log.at))
                yield f"\n== {log.node}: {log.label} ({when}) ==\n"
                current = log.path
            if shown:
                yield shown
        if not more_to_come:
            return
        time.sleep(0.2)
