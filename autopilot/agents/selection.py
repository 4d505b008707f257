"""Which agents there are, and which of them may take a role."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import get_args

from autopilot.agents.executable import (
    INSTALL,
    find_program,
    not_installed,
    program_name,
    split_argv,
)
from autopilot.core.base import EDITING_ROLES, Role
from autopilot.core.problems import Problem
from autopilot.core.settings import AgentKind, AgentSettings, RunnerSettings, Settings
from autopilot.storage.state_paths import SETTINGS, folder_name

CLIS: tuple[AgentKind, ...] = ("claude", "codex", "gemini", "opencode")
WORKERS_CHOICE = "workers-choice"  # the agent of a run on a fleet that names none
_FOUND_ON_PATH: tuple[AgentKind, ...] = ("claude", "codex")
_FALLBACK_ROLES: dict[Role, Role] = {"repair": "implement", "task": "implement", "advisor": "judge"}

_MAKERS = {"claude": "anthropic", "codex": "openai", "gemini": "google"}
_MODEL_NAMES = {
    "anthropic": r"claude|opus|sonnet|haiku",
    "openai": r"gpt|codex|\bo\d",
    "google": r"gemini|gemma",
}
_ACCOUNT_VARIABLE = re.compile(
    r"(^|_)(KEY|TOKEN|URL|ENDPOINT|HOME|CONFIG|PROFILE|PROJECT|REGION|CREDENTIALS|USE|RESOURCE)(_|$)"
)
# Exported, these choose Claude Code's account too, and differ from one shell to the next.
_EXPORTED_FOR_CLAUDE = re.compile(
    r"CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY)|OAUTH_TOKEN)|CLAUDE_CONFIG_DIR"
    r"|ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL|VERTEX_PROJECT_ID|FOUNDRY_RESOURCE)"
)
_ACCOUNT_FLAG = re.compile(r"--(profile|settings|oss|local-provider)\b|-p$|.*(provider|base_url)")


def with_agents(settings: Settings) -> Settings:
    """The settings, with the agents that need no configuration filled in."""
    named = {
        *(name for names in settings.roles.values() for name in names),
        *(subagent.agent for subagent in settings.subagents.values()),
        *settings.review.select,
        settings.review.gate,
    }
    agents = dict(settings.agents)
    if not agents and settings.runner.kind != "local":  # this PATH says nothing of the workers'
        agents[WORKERS_CHOICE] = AgentSettings(kind="command", argv=(WORKERS_CHOICE,))
    found = [] if agents else [cli for cli in _FOUND_ON_PATH if shutil.which(cli)]
    for cli in (*found, *(cli for cli in CLIS if cli in named)):
        agents.setdefault(cli, AgentSettings(kind=cli))
    return settings.model_copy(update={"agents": agents})


def on_this_machine(settings: Settings) -> Settings:
    """The settings, with the agents that a local run would have, whatever the runner."""
    agents = {} if WORKERS_CHOICE in settings.agents else settings.agents
    here = with_agents(settings.model_copy(update={"agents": agents, "runner": RunnerSettings()}))
    return here.model_copy(update={"runner": settings.runner})


def first_installed(settings: Settings, role: Role, checkout: Path) -> str | None:
    names = candidates(settings, role)
    return next((name for name in names if usable(settings, name, checkout)), None)


def usable(settings: Settings, name: str, checkout: Path) -> bool:
    return _why_unusable(name, settings, checkout) is None


def candidates(settings: Settings, role: Role, subagent: str | None = None) -> list[str]:
    """The agents to try for a role, in order."""
    roles = settings.roles
    names = (
        roles.get(role)
        or roles.get(_FALLBACK_ROLES.get(role, role))
        or roles.get("default")
        or tuple(name for name in settings.agents if name not in roles.get("escalate", ()))
        or tuple(settings.agents)
    )
    if subagent and role in EDITING_ROLES:
        own = settings.subagents.get(subagent) or settings.subagents.get(short_name(subagent))
        if own and own.agent:
            names = (own.agent, *names)
    return list(dict.fromkeys(names))


def role_lists(settings: Settings) -> list[list[str]]:
    """The agents of each role, and those to escalate to. A run needs one from every list."""
    lists = [candidates(settings, role) for role in get_args(Role)]
    return [*lists, list(names)] if (names := settings.roles.get("escalate")) else lists


def in_roles(settings: Settings) -> list[str]:
    """The agents that any role lists."""
    return list(dict.fromkeys(name for names in role_lists(settings) for name in names))


def short_name(subagent: str) -> str:
    """`ios-dev`, from `some-plugin:ios-dev`."""
    return subagent.rpartition(":")[2]


def missing_agents(settings: Settings, checkout: Path) -> list[Problem]:
    """An error for each agent that a role cannot do without; a warning for the others."""
    settings = on_this_machine(settings)
    if not settings.agents:
        return [
            Problem(
                "no agent found: neither `claude` nor `codex` is on PATH. Install one "
                f"(`{INSTALL['claude']}` or `{INSTALL['codex']}`), "
                f"or name another program under `agents` in {SETTINGS}"
            )
        ]
    lists = role_lists(settings)
    optional = [subagent.agent for subagent in settings.subagents.values() if subagent.agent]
    optional += [name for name in settings.review.select if name in settings.agents]
    errors = {
        name: error
        for names in (*lists, optional)
        for name in names
        if (error := _why_unusable(name, settings, checkout))
    }
    needed = {name for names in lists if errors.keys() >= set(names) for name in names}
    return [
        Problem(error, SETTINGS, level="error" if name in needed else "warning")
        for name, error in errors.items()
    ]


def _why_unusable(name: str, settings: Settings, checkout: Path) -> str | None:
    agent = settings.agents.get(name)
    if agent is None:
        return (
            f"there is no agent `{name}`; add it to `agents`, or use {', '.join(settings.agents)}"
        )
    return None if find_program(agent, checkout) else not_installed(name, agent, checkout)


def family(settings: Settings, name: str) -> str:
    """Who made the model. A review is worth more from another family than the author's."""
    agent = settings.agents.get(name)
    if agent is None:
        return _MAKERS.get(name, name)
    if agent.family:
        return agent.family
    model = (agent.model or "").lower()
    for maker, pattern in _MODEL_NAMES.items():
        if re.search(pattern, model):
            return maker
    cli = program_name(agent) if agent.kind == "acp" else None
    return _MAKERS.get(cli or agent.kind) or model.partition("/")[0] or cli or name


def provider(settings: Settings, name: str) -> str:
    """The account that a usage limit pauses, as a file name that reveals no key."""
    agent = settings.agents.get(name)
    if agent is None:  # an adopted job may name one that the settings no longer do
        return folder_name("unknown", name)
    if agent.kind == "command":
        return folder_name("command", json.dumps([agent.argv, agent.env], sort_keys=True))
    program, flags = split_argv(agent)
    exported = {k: v for k, v in os.environ.items() if v and _EXPORTED_FOR_CLAUDE.fullmatch(k)}
    env = exported | agent.env if agent.kind == "claude" else agent.env
    account = [f"{k}={v}" for k, v in sorted(env.items()) if _ACCOUNT_VARIABLE.search(k)]
    if Path(program[-1]).name != agent.kind:  # `acp`, or a wrapper that may log in elsewhere
        account += program
    if any(_ACCOUNT_FLAG.match(flag) for flag in flags):
        account += flags
    if agent.model and (agent.kind == "opencode" or (agent.kind == "acp" and "/" in agent.model)):
        account.append(agent.model.partition("/")[0])  # provider/model
    return folder_name(agent.kind, json.dumps(account)) if account else agent.kind
