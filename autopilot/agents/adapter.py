"""What every adapter is given."""

import os
from dataclasses import dataclass
from pathlib import Path

from autopilot.agents.executable import split_argv
from autopilot.core.settings import AgentSettings
from autopilot.jobs.job import AgentCall


@dataclass(frozen=True)
class Invocation:
    """One call, to one agent, on this machine."""

    call: AgentCall
    agent: AgentSettings
    checkout: Path
    folder: Path  # the job's own, outside the worktree
    sandbox: bool  # `sandbox: true`

    @property
    def flags(self) -> tuple[str, ...]:
        """The user's extra flags for a CLI."""
        return split_argv(self.agent)[1]

    def option(self, value: str | None, *spellings: str) -> tuple[str, ...]:
        """A flag and its value, unless there is none or the user gives that flag themselves."""
        given = any(flag.partition("=")[0] in spellings for flag in self.flags)
        return () if value is None or given else (spellings[0], value)

    @property
    def session_id(self) -> str | None:
        return self.call.resume.id if self.call.resume else None

    def place(self, variable: str, default: str) -> Path:
        """The folder that a variable gives the agent, or else that one under its home."""
        environment = {**os.environ, **self.agent.env}
        home = Path(environment.get("HOME") or Path.home())
        return Path(environment.get(variable) or home / default)
