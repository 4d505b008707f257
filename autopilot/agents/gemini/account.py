"""Which account Gemini CLI will use, from its settings and variables."""

from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from autopilot.agents.adapter import Account, Billing, named_model
from autopilot.agents.cli_files import merged, read_file, read_jsonc
from autopilot.agents.json_extract import Json, text_at
from autopilot.core.settings import AgentSettings
from autopilot.jobs.agent_protocol import Unstartable

FREE_LOGIN = (
    "Google no longer serves Gemini CLI on a personal Google login. Set GEMINI_API_KEY, run "
    "`gemini` and choose the key under /auth; or use Vertex AI or a Code Assist licence"
)
_LOG_IN = "Set GEMINI_API_KEY, or run `gemini` and log in"
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_OTHER_LOGINS = (  # with these, a Google login is not in oauth_creds.json
    "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_ACCESS_TOKEN",
)
# Where its settings choose no method, the first of these does. True: only as the word "true".
_CHOSEN_BY = (
    ("GOOGLE_GENAI_USE_GCA", True, "oauth-personal"),
    ("GOOGLE_GENAI_USE_VERTEXAI", True, "vertex-ai"),
    ("GOOGLE_GEMINI_BASE_URL", False, "gateway"),
    ("GEMINI_API_KEY", False, "gemini-api-key"),
    ("CLOUD_SHELL", True, "compute-default-credentials"),
    ("GEMINI_CLI_USE_COMPUTE_ADC", True, "compute-default-credentials"),
)


def saved_variables(home: Path) -> dict[str, str]:
    """Those for Gemini CLI in the user's own .env file. Raises Unstartable."""
    files = (file for file in (home / ".gemini/.env", home / ".env") if file.is_file())
    text = next(map(read_file, files), "")
    saved = dotenv_values(stream=StringIO(text), interpolate=False)
    return {k: v for k, v in saved.items() if v and k.startswith(("GEMINI_", "GOOGLE_"))}


def gemini_account(env: Mapping[str, str]) -> Account | None:
    home = _home(env)
    try:
        saved, method = saved_variables(home), _selected_method(_settings(home, env))
    except Unstartable as error:
        return Account(str(error), "error")
    env = {name: value for name, value in {**saved, **env}.items() if value}
    logged_in = (home / ".gemini/oauth_creds.json").exists()
    if method:
        return _describe(method, env, logged_in)
    for variable, is_switch, method in _CHOSEN_BY:
        if env.get(variable) == "true" if is_switch else variable in env:
            account = _describe(method, env, logged_in)
            if account and account.level == "ok" and logged_in and method != "oauth-personal":
                fix = "To use the login, run `gemini` and choose it under /auth"
                outranks = f"{account.text}: {variable} outranks your Google login. {fix}"
                return Account(outranks, "warning")
            return account
    return Account(f"Gemini CLI has no login. {_LOG_IN}", "error")


def gemini_billing(agent: AgentSettings, env: Mapping[str, str]) -> Billing:
    """A Google login is a Code Assist licence, which is not billed by use."""
    settings, env = _settings(_home(env), env), {**saved_variables(_home(env)), **env}
    by_variable = env.get("GOOGLE_GENAI_USE_GCA") == "true" and "oauth-personal"
    configured = env.get("GEMINI_MODEL") or text_at(settings, "model", "name")
    method = _selected_method(settings) or by_variable
    return Billing(named_model(agent) or configured, method == "oauth-personal")


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home())


def _settings(home: Path, env: Mapping[str, str]) -> Json:
    system = [Path(folder, "settings.json") for folder in _SYSTEM_FOLDERS]
    if named := env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"):
        system = [Path(named)]
    defaults = [file.with_name("system-defaults.json") for file in system]
    return merged(*map(read_jsonc, (*defaults, home / ".gemini/settings.json", *system)))


def _selected_method(settings: Json) -> str:
    return text_at(settings, "security", "auth", "selectedType")


def _describe(method: str, env: Mapping[str, str], logged_in: bool) -> Account | None:
    project = env.get("GOOGLE_CLOUD_PROJECT") or env.get("GOOGLE_CLOUD_PROJECT_ID")
    match method:
        case "gemini-api-key" if "GEMINI_API_KEY" in env:
            return Account("the Gemini API key in GEMINI_API_KEY")
        case "gemini-api-key":  # its keychain cannot be seen from here
            text = "the API key that Gemini CLI has saved. If it has none, set GEMINI_API_KEY"
            return Account(text, "warning")
        case "vertex-ai" if "GOOGLE_API_KEY" in env:
            return Account("Vertex AI, with the key in GOOGLE_API_KEY")
        case "vertex-ai" if env.keys() >= {"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"}:
            return Account(f"Vertex AI, in the project {project}")
        case "vertex-ai":
            needs = "GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, or GOOGLE_API_KEY"
            return Account(f"Gemini CLI is set to use Vertex AI. Set {needs}", "error")
        case "oauth-personal" if not (logged_in or env.keys() & _OTHER_LOGINS):
            return Account(f"Gemini CLI is set to a Google login, but has none. {_LOG_IN}", "error")
        case "oauth-personal" if project:
            return Account(f"your Google login, with Code Assist in the project {project}")
        case "oauth-personal":
            return Account(f"your Google login, which may be refused. {FREE_LOGIN}", "warning")
        case "gateway":
            return Account("the gateway in GOOGLE_GEMINI_BASE_URL")
        case "compute-default-credentials":
            return Account("this machine's Google Cloud service account")
    return None
