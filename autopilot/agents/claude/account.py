"""Which account Claude Code would bill, by its own `auth status`. That calls no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autopilot.agents.adapter import Account
from autopilot.agents.json_extract import json_object, text_at
from autopilot.core.text import one_line
from autopilot.processes.run import Program, run_blocking

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_CLOUDS = {
    "bedrock": "Amazon Bedrock",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}
_NO_LOGIN = "it has no login. Run `claude auth login`, or set ANTHROPIC_API_KEY"


@dataclass(frozen=True)
class Login:
    name: str  # empty if there is none
    subscription: bool = False


def current_login(
    command: Sequence[str], env: Mapping[str, str], cwd: Path | None = None
) -> Login | None:
    """None if it does not say."""
    # A release without this command fails on `--json`, and so does not take it for a prompt.
    argv = (*command, "auth", "status", "--json")
    try:
        ended = run_blocking(Program(argv, 10, {**env, "DISABLE_AUTOUPDATER": "1"}, cwd))
    except OSError:
        return None
    status = json_object(ended.out) or {}
    if not status.get("loggedIn"):
        return Login("") if "loggedIn" in status else None
    if (cloud := text_at(status, "apiProvider")) not in ("", "firstParty"):
        return Login(f"your {_CLOUDS.get(cloud, one_line(cloud))} account")
    if source := text_at(status, "apiKeySource"):
        return Login(f"the API key from {one_line(source)}")
    # It gives a gateway's token and a subscription's the same name.
    ours = status.get("authMethod") == "claude.ai" or env.get("CLAUDE_CODE_OAUTH_TOKEN")
    if env.get("ANTHROPIC_AUTH_TOKEN") or not ours:
        return Login("the account behind its token (ANTHROPIC_AUTH_TOKEN or your settings)")
    plan = one_line(text_at(status, "subscriptionType"))
    return Login(f"your Claude subscription{plan and f' ({plan})'}", subscription=True)


def billed_account(
    command: Sequence[str], env: Mapping[str, str], chosen: Mapping[str, str]
) -> Account | None:
    """`chosen` is the part of `env` that autopilot's settings give, and so is no accident."""
    login = current_login(command, env)
    if login is None:
        return None
    if not login.name:
        return Account(_NO_LOGIN, "error")
    if exported := [key for key in _KEYS if env.get(key) and key not in chosen]:
        otherwise = current_login(command, {k: v for k, v in env.items() if k not in exported})
        if otherwise and otherwise.subscription:
            fix = f"To use that instead, run `unset {' '.join(exported)}`"
            return Account(f"{login.name}, which outranks {otherwise.name}. {fix}", "warning")
    return Account(login.name)
