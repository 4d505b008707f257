"""Which account opencode will use, from its config, its saved logins and its variables."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from autopilot.agents.adapter import Account, Billing, named_model
from autopilot.agents.cli_files import read_jsonc
from autopilot.agents.json_extract import Json, dig, json_object, text_at
from autopilot.agents.opencode.config import home_of, user_config
from autopilot.core.settings import AgentSettings
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.processes.run import Program, run

_BEDROCK_TOKEN = "AWS_BEARER_TOKEN_BEDROCK"
_CLOUD_PROJECT = ("GOOGLE_CLOUD_PROJECT", "GCP_PROJECT", "GCLOUD_PROJECT")
_VARIABLES = {  # in the order that it tries them. Other providers have NAME_API_KEY
    "google": ("GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
    "amazon-bedrock": (_BEDROCK_TOKEN, "AWS_PROFILE", "AWS_ACCESS_KEY_ID"),
    "google-vertex": ("GOOGLE_VERTEX_PROJECT", *_CLOUD_PROJECT),
    "google-vertex-anthropic": _CLOUD_PROJECT,
}
_SUBSCRIPTIONS = ("openai", "github-copilot")  # other logins, like Azure's, may be billed by use


async def opencode_account(
    agent: AgentSettings, program: tuple[str, ...], env: Mapping[str, str]
) -> Account | None:
    try:
        config = user_config(env)
    except Unstartable as error:
        return Account(str(error), "error")
    provider = _model(agent, config, env).partition("/")[0]
    if not provider:
        fix = "Set `model` to PROVIDER/MODEL"
        return Account(f"whichever provider opencode picks, maybe a free one. {fix}", "warning")
    if account := _describe(provider, config, env):
        return account
    if await _is_unknown(provider, program, env):
        return Account(f"opencode has no login for {provider}. Run `opencode auth login`", "error")
    return None


def opencode_billing(agent: AgentSettings, env: Mapping[str, str]) -> Billing:
    config = user_config(env)
    model = _model(agent, config, env)
    provider = model.partition("/")[0]
    return Billing(model, _describe(provider, config, env) == _subscription(provider))


def _subscription(provider: str) -> Account:
    return Account(f"your {provider} subscription, saved in opencode")


def _describe(provider: str, config: Json, env: Mapping[str, str]) -> Account | None:
    logins = json_object(env.get("OPENCODE_AUTH_CONTENT", ""))
    logins = logins or _saved(env, "XDG_DATA_HOME", ".local/share", "auth.json")
    login = text_at(logins, provider, "type")
    names = _VARIABLES.get(provider, (f"{provider.upper().replace('-', '_')}_API_KEY",))
    variable = next((name for name in names if env.get(name)), None)
    configured = text_at(config, "provider", provider, "options", "apiKey")
    if login == "oauth" and provider in _SUBSCRIPTIONS:
        return _subscription(provider)
    if login == "oauth" and provider != "anthropic":  # which it has dropped, and a key outranks
        return Account(f"your {provider} login, saved in opencode")
    if configured:
        source = "`apiKey` in opencode's config"
    elif login == "api" and variable != _BEDROCK_TOKEN:
        return Account(f"the {provider} API key that is saved in opencode")
    elif variable:
        source = variable
    else:
        return None
    text = f"the {provider} account of {source}"
    if login:
        return Account(f"{text}, which outranks your login. To use the login, remove it", "warning")
    return Account(text)


def _model(agent: AgentSettings, config: Json, env: Mapping[str, str]) -> str:
    """As PROVIDER/MODEL."""
    if model := named_model(agent) or text_at(config, "model"):
        return model
    recent = dig(_saved(env, "XDG_STATE_HOME", ".local/state", "model.json"), "recent")
    last = recent[0] if isinstance(recent, list) and recent else None
    return f"{text_at(last, 'providerID')}/{text_at(last, 'modelID')}" if last else ""


def _saved(env: Mapping[str, str], variable: str, default: str, name: str) -> Json:
    """To opencode, too, a damaged file of its own is none."""
    with suppress(Unstartable):
        return read_jsonc(Path(env.get(variable) or home_of(env) / default) / "opencode" / name)
    return {}


async def _is_unknown(provider: str, program: tuple[str, ...], env: Mapping[str, str]) -> bool:
    """A plugin or an organisation's config may still supply a login, so opencode is asked."""
    argv, env = (*program, "models", provider), {**env, "OPENCODE_DISABLE_AUTOUPDATE": "1"}
    with TemporaryDirectory() as empty, suppress(OSError):
        ended = await run(Program(argv, timeout=30, env=env | {"PWD": empty}, cwd=Path(empty)))
        return b"Provider not found" in ended.err
    return False
