"""Starts a detached run, and waits until it has begun."""

import asyncio
import time

import psutil

from autopilot.core.problems import BadInput
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RUN_FILE
from autopilot.scheduler.launch import log_file, start_detached
from autopilot.storage.state_paths import modified

_TIMEOUT = 20  # seconds; hosts give up on a call after about a minute
_OUTPUT_BYTES = 700


async def launch(run: RunRef, command: list[str]) -> bool:
    """True once the run has begun: a `cancel` sent any sooner would miss it. False if it is slow.

    Raises BadInput with the end of the process's output, if it ended without a run.
    """
    log, before = log_file(run.home, command), modified(run.folder / RUN_FILE)
    size_before = log.stat().st_size if log.exists() else 0
    pid, deadline = start_detached(run.home, command), time.monotonic() + _TIMEOUT
    while time.monotonic() < deadline:
        alive = psutil.pid_exists(pid)
        if modified(run.folder / RUN_FILE) != before:
            return True
        if not alive:
            output = log.read_bytes()
            end = (output[size_before:] or output)[-_OUTPUT_BYTES:].decode(errors="replace")
            raise BadInput(f"the run did not start: {end.strip()}", f"Its output is in {log}")
        await asyncio.sleep(0.05)
    return False
