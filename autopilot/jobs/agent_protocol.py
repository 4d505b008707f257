"""What a runner needs to know about agents, without knowing any of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from autopilot.jobs.job import AgentCall, AgentReport, Progress

PRIVATE = "private"  # in an agent's folder: what may hold a key. It is deleted when the agent ends


@dataclass(frozen=True)
class WriteAccess:
    """What a job's commands may write. Where one path is inside another, the deeper decides."""

    writable: tuple[Path, ...]
    guarded: tuple[Path, ...]


@dataclass(frozen=True)
class AgentCommand:
    argv: tuple[str, ...]
    stdin: str = ""
    env: Mapping[str, str] = field(default_factory=dict)  # on top of the job's environment
    noise: str | None = None  # regex: lines, on either stream, that do not count as progress
    final: str | None = None  # regex: the stdout line after which it should exit, or be made to
    writable: tuple[Path, ...] = ()  # beside the worktree and the job's folder, in a sandbox
    stop_file: Path | None = None  # is created to ask it to stop, a moment before it is ended
    # For a CLI with a sandbox of its own: the `argv` that tells it what the job may write.
    argv_with: Callable[[WriteAccess], tuple[str, ...]] | None = None


class Transcript(Protocol):
    """Reads an agent's stdout as it grows."""

    hopeless: bool  # it is retrying what cannot succeed, such as a refused login: stop it

    def feed(self, line: str) -> Progress | None: ...

    def report(self, exit_code: int | None, stderr: str) -> AgentReport:
        """`exit_code` is None if it was stopped, which may be after its final line."""


class Unstartable(Exception):
    """This machine lacks what the job needs. The message gives the cause and the fix."""


class AgentAdapters(Protocol):
    """`folder` belongs to this job alone and lies outside the worktree."""

    def launch(
        self, call: AgentCall, worktree: Path, folder: Path, inherited: Mapping[str, str]
    ) -> AgentCommand:
        """It may block. `inherited` is the environment without what jobs must not see."""

    def transcript(self, call: AgentCall, folder: Path) -> Transcript: ...
