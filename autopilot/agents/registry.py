"""Hands each call to the adapter for its kind of agent."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from autopilot.agents import claude, codex, command, gemini, opencode
from autopilot.agents.adapter import Invocation
from autopilot.agents.executable import find_program, not_installed
from autopilot.agents.selection import with_agents
from autopilot.core.settings import AgentKind, Settings
from autopilot.jobs.agent_protocol import AgentCommand, Transcript, Unstartable
from autopilot.jobs.job import AgentCall


class Adapter(Protocol):
    """A module that knows one kind of agent."""

    def launch(
        self, work: Invocation, program: tuple[str, ...], worktree: Path
    ) -> AgentCommand: ...

    @property
    def Reader(self) -> Callable[[Invocation], Transcript]: ...


ADAPTERS: dict[AgentKind, Adapter] = {
    "claude": claude,
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
    "command": command,
}


class CliHarness:
    def __init__(self, settings: Settings, checkout: Path) -> None:
        self._settings = with_agents(settings)
        self._checkout = checkout

    def launch(self, call: AgentCall, worktree: Path, folder: Path) -> AgentCommand:
        work = self._invocation(call, folder)
        program = find_program(work.agent, self._checkout)
        if program is None:
            raise Unstartable(not_installed(call.agent, work.agent, self._checkout))
        launch = ADAPTERS[work.agent.kind].launch(work, program, worktree)
        if work.sandbox:
            _create_state_folders(launch)
        return launch

    def transcript(self, call: AgentCall, folder: Path) -> Transcript:
        work = self._invocation(call, folder)
        return ADAPTERS[work.agent.kind].Reader(work)

    def _invocation(self, call: AgentCall, folder: Path) -> Invocation:
        if call.agent not in self._settings.agents:
            raise Unstartable(
                f"this machine has no agent `{call.agent}`; add it to `agents` in autopilot.yaml"
            )
        agent = self._settings.agents[call.agent]
        return Invocation(call, agent, self._checkout, folder, self._settings.sandbox)


def _create_state_folders(launch: AgentCommand) -> None:
    """A sandbox can only open up what exists, and on its first run a CLI has no folders yet."""
    for path in launch.writable:
        if path.suffix != ".json":
            with suppress(OSError):  # the CLI will say what it cannot write
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
