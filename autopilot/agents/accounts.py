"""Which account each agent's work will be billed to. No model is called."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from autopilot.agents.adapter import Account
from autopilot.agents.executable import find_program
from autopilot.agents.registry import adapter_for
from autopilot.agents.selection import CLIS
from autopilot.core.settings import AgentSettings, Settings

_UNKNOWN = Account("autopilot cannot tell which account it bills")


async def billed_accounts(
    settings: Settings, checkout: Path, inherited: Mapping[str, str]
) -> dict[str, Account]:
    """By agent, for those that are installed. `inherited` is the environment that jobs get."""

    async def account(agent: AgentSettings, program: tuple[str, ...]) -> Account:
        env = {**inherited, **agent.env}
        found = await adapter_for(agent.kind).account(agent, program, env) or _UNKNOWN
        if found.level == "error" and (wrapper := Path(program[0]).name) not in CLIS:
            return Account(f"{found.text}. Ignore this if `{wrapper}` supplies a login", "warning")
        return found

    asked = {
        name: account(agent, program)
        for name, agent in settings.agents.items()
        if (program := find_program(agent, checkout))
    }
    return dict(zip(asked, await asyncio.gather(*asked.values()), strict=True))
