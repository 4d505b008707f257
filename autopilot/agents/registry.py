"""Hands each call to the adapter for its kind of agent."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from autopilot.agents.adapter import Adapter
from autopilot.agents.executable import find_program, not_installed
from autopilot.agents.selection import with_agents
from autopilot.core.settings import AgentKind, Settings
from autopilot.jobs.agent_protocol import AgentCommand, Unstartable
from autopilot.jobs.job import AgentCall

_ADAPTERS: dict[AgentKind, str] = {
    "claude": "claude.adapter:ClaudeAdapter",
    "codex": "codex.adapter:CodexAdapter",
    "gemini": "gemini.adapter:GeminiAdapter",
    "opencode": "opencode.adapter:OpencodeAdapter",
    "acp": "acp.adapter:AcpAdapter",
    "command": "command:CommandAdapter",
}


def adapter_for(kind: AgentKind) -> type[Adapter]:
    """Loaded now, since a run uses few of them and should start quickly."""
    adapter: type[Adapter] = resolve_name(f"autopilot.agents.{_ADAPTERS[kind]}")
    return adapter


class AdapterRegistry:
    def __init__(self, settings: Settings, checkout: Path) -> None:
        self._settings = with_agents(settings)
        self._checkout = checkout

    def launch(
        self,
        call: AgentCall,
        worktree: Path,
        folder: Path,
        inherited: Mapping[str, str] = os.environ,
    ) -> AgentCommand:
        adapter = replace(self.transcript(call, folder), inherited=inherited)
        program = find_program(adapter.agent, self._checkout)
        if program is None:
            raise Unstartable(not_installed(call.agent, adapter.agent, self._checkout))
        launch = adapter.launch(program, worktree)
        # A sandbox can only open up what exists, and on its first run a CLI has no folders yet.
        for path in launch.writable:
            if self._settings.sandbox and path.suffix != ".json":
                with suppress(OSError):  # the CLI will say what it cannot write
                    path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # These are not made, since any of them may be meant for a file.
        more = (self._checkout / os.path.expanduser(path) for path in adapter.agent.writable)
        return replace(launch, writable=(*launch.writable, *more))

    def transcript(self, call: AgentCall, folder: Path) -> Adapter:
        if call.agent not in self._settings.agents:
            raise Unstartable(
                f"this machine has no agent `{call.agent}`; add it to `agents` in autopilot.yaml"
            )
        settings, agent = self._settings, self._settings.agents[call.agent]
        given = (call, agent, self._checkout, folder, settings.sandbox, settings.web_access)
        if agent.kind == "acp":
            from autopilot.agents.acp.adapter import AcpAdapter

            return AcpAdapter(*given, settings.limits.idle_timeout, prices=settings.prices)
        return adapter_for(agent.kind)(*given, prices=settings.prices)
