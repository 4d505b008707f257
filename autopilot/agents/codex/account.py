"""Which account Codex would bill, from its settings, its variables and `codex login status`."""

import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autopilot.agents.adapter import Account, Billing, named_model
from autopilot.agents.codex.config import as_flags, flag_config, merged, user_config
from autopilot.agents.executable import split_argv
from autopilot.agents.json_extract import Json, dig, json_object, text_at
from autopilot.core.settings import AgentSettings
from autopilot.processes.run import Program, run

_OUTRANKING = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")  # in this order, over any stored login
_LOG_IN = "Run `codex login`"


async def billed_account(
    program: Sequence[str], flags: Sequence[str], env: Mapping[str, str]
) -> Account | None:
    home = _home(env)
    config = merged(user_config(home, flags), flag_config(flags))
    if other := _other_provider(config, flags, env):
        return other
    stored = await _stored_login(program, config, env, home)
    if variable := next((name for name in _OUTRANKING if env.get(name, "").strip()), None):
        owner = f"the account of {variable}"
        if stored and stored.level == "ok":
            return Account(f"{owner}, not {stored.text}. Unset it to use that login", "warning")
        return Account(owner)
    return stored


def codex_billing(agent: AgentSettings, env: Mapping[str, str]) -> Billing:
    """A login in a keyring cannot be seen from here, so its work counts as paid for by use."""
    home, flags = _home(env), split_argv(agent)[1]
    config, login = merged(user_config(home, flags), flag_config(flags)), None
    with suppress(OSError):
        login = json_object((home / "auth.json").read_bytes())
    has_key = env.get("CODEX_API_KEY", "").strip() or text_at(login, "auth_mode") == "apikey"
    has_plan = env.get("CODEX_ACCESS_TOKEN", "").strip() or dig(login, "tokens")
    covered = bool(has_plan) and not (has_key or _other_provider(config, flags, env))
    return Billing(named_model(agent) or text_at(config, "model"), covered)


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))


def _other_provider(config: Json, flags: Sequence[str], env: Mapping[str, str]) -> Account | None:
    if "--oss" in flags:
        return Account("nobody: the model is local")
    name = text_at(config, "model_provider") or "openai"
    provider = dig(config, "model_providers", name)
    if key := text_at(provider, "env_key"):
        if not env.get(key, "").strip():
            return Account(f"provider `{name}` needs {key}, which is not set. Export it", "error")
        return Account(f"provider `{name}`, by the key in {key}")
    if name == "openai" or dig(provider, "requires_openai_auth"):
        return None
    return Account(f"provider `{name}`")


async def _stored_login(
    program: Sequence[str], config: Json, env: Mapping[str, str], home: Path
) -> Account | None:
    """Codex is asked, as the login may be in a keyring. What it says can hold part of a key."""
    store = {key: config[key] for key in ("cli_auth_credentials_store",) if key in config}
    env = {name: value for name, value in env.items() if name not in _OUTRANKING}
    argv = [*program, "login", "status", *as_flags(store)]
    try:
        ended = await run(Program(argv, timeout=20, env=env, cwd=Path("/")))
    except OSError:
        return None
    said = (ended.out + ended.err).decode(errors="replace")
    if "Not logged in" in said and config.get("openai_base_url"):
        return None  # a proxy may need no login
    if "Not logged in" in said:
        unused = ": it does not use OPENAI_API_KEY" if env.get("OPENAI_API_KEY") else ""
        return Account(f"Codex is not logged in{unused}. {_LOG_IN}, or set CODEX_API_KEY", "error")
    if "Error checking login status" in said:
        return Account(f"Codex cannot read its stored login. {_LOG_IN}", "error")
    if ended.code:
        return None
    if "using ChatGPT" in said:
        return Account(f"your ChatGPT plan{_plan(home)}")
    key = "API key" in said and "Bedrock" not in said
    return Account(
        "the API key that Codex has stored" if key else "the login that Codex has stored"
    )


def _plan(home: Path) -> str:
    with suppress(OSError, ValueError, IndexError):
        token = text_at(json_object((home / "auth.json").read_bytes()), "tokens", "id_token")
        claims = json_object(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if plan := text_at(claims, "https://api.openai.com/auth", "chatgpt_plan_type"):
            return f" ({plan})"
    return ""
