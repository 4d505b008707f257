"""The real agent CLIs that the test set-up installed, with dummy keys and a loopback URL."""

import json
import shutil
import sysconfig
from pathlib import Path

from tests.support.programs import TOOLS, need

PACKAGES = Path(sysconfig.get_path("purelib"))
NPM = TOOLS / "npm/node_modules"
EXTRA = "install the `test` extra"


def agent_settings(kind, url):
    """Their state goes to the test's own HOME."""
    clis = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}
    return _entry(kind, clis[kind](url), url)


def acp_settings(cli, url):
    entry = {"gemini": _gemini, "opencode": _opencode, "qwen": _qwen}[cli](url)
    entry["argv"].append("acp" if cli == "opencode" else "--acp")
    return _entry("acp", entry, url)


def _entry(kind, entry, url):
    # Whatever else a CLI would call goes to the server too, and is turned down.
    proxy = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    return {"kind": kind, **entry, "env": proxy | entry["env"]}


def _claude(url):
    program = need(PACKAGES / "claude_agent_sdk/_bundled/claude", "Claude Code", EXTRA)
    env = {
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_OAUTH_TOKEN": "scripted-login",  # only a subscription is told its reset time
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }
    return {"argv": [str(program)], "env": env}


def _codex(url):
    program = need(PACKAGES / "codex_cli_bin/bin/codex", "Codex", EXTRA)
    provider = f'{{name="scripted",base_url="{url}/v1",env_key="SCRIPTED_KEY"}}'
    flags = [
        *("-c", "model_provider=scripted", "-c", f"model_providers.scripted={provider}"),
        *("-c", "analytics.enabled=false", "--disable", "plugins", "--disable", "apps"),
    ]
    return {"argv": [str(program), *flags], "env": {"SCRIPTED_KEY": "scripted-login"}}


def _gemini(url):
    need(shutil.which("node"), "Node.js", "install it")
    program = need(NPM / ".bin/gemini", "Gemini CLI")
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    (Path.home() / ".gemini").mkdir(exist_ok=True)
    (Path.home() / ".gemini/settings.json").write_text(json.dumps(settings))
    env = {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "scripted-login",
        "GEMINI_CLI_NO_RELAUNCH": "true",  # one Node.js start instead of two
    }
    return {"model": "gemini-2.5-pro", "argv": [str(program)], "env": env}


def _opencode(url):
    program = need(
        min(NPM.glob("opencode-*-*/bin/opencode"), key=_plainest, default=None), "opencode"
    )
    options = {"baseURL": f"{url}/v1", "apiKey": "scripted-login"}
    off = ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"anthropic": {"options": options}}}),
        "npm_config_registry": url,
        **{f"OPENCODE_DISABLE_{name}": "1" for name in off},
    }
    return {"model": "anthropic/claude-sonnet-4-5", "argv": [str(program)], "env": env}


def _qwen(url):
    need(shutil.which("node"), "Node.js", "install it")
    program = need(TOOLS / "qwen/node_modules/.bin/qwen", "Qwen Code")
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    (Path.home() / ".qwen").mkdir(exist_ok=True)
    (Path.home() / ".qwen/settings.json").write_text(json.dumps(settings))
    env = {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "scripted-login",
        "OPENAI_MODEL": "qwen3-coder-plus",
        "QWEN_CODE_NO_RELAUNCH": "true",
    }
    return {"argv": [str(program)], "env": env}


def _plainest(path):
    return len(str(path))  # npm also installs the -baseline and -musl builds
