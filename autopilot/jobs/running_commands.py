"""Tells whether a silent agent is waiting for a command. Part of the supervisor.

Agent CLIs start each command in a session of its own, and their lasting helpers, such as MCP
servers, in theirs. Any other child may just as well be the real agent behind a wrapper script, so
it counts only while it computes.
"""

import os
import time

from autopilot.jobs import process_tree

_BUSY = 0.1  # of one core


class RunningCommands:
    def __init__(self, agent: int, *, sandboxed: bool) -> None:
        self._agent = agent
        self._own_sessions = 1 if sandboxed else 0  # bubblewrap starts one for the agent
        self._cpu_seconds: dict[int, float] = {}
        self.looked_at = time.monotonic()

    def any(self) -> bool:
        before, since = self._cpu_seconds, self.looked_at
        now = self._cpu_seconds = process_tree.cpu_seconds_below(self._agent)
        self.looked_at = time.monotonic()
        computed = sum(now[pid] - before[pid] for pid in now.keys() & before.keys())
        sessions = sum(map(_leads_a_session, now))
        return sessions > self._own_sessions or computed > _BUSY * (self.looked_at - since)


def _leads_a_session(pid: int) -> bool:
    try:
        return os.getsid(pid) == pid
    except OSError:  # it has just ended
        return False
