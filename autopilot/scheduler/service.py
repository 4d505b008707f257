"""The files that have systemd or launchd keep the daemon running."""

import os
import plistlib
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.problems import BadInput, Problem
from autopilot.scheduler.launch import AUTOPILOT
from autopilot.storage.state_paths import shipped, user_folder

_LABEL = "autopilot.daemon"
_PRIVATE_ON_MACOS = (
    "Documents",
    "Desktop",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
)
# What decides where programs, state and logins are found, and what time it is. No secret.
_INHERITED = (
    *("LANG", "TZ", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    # Without these, Claude Code would leave your cloud for whatever other login it finds.
    *("CLAUDE_CODE_USE_BEDROCK", "AWS_PROFILE", "AWS_REGION"),
    *("CLAUDE_CODE_USE_VERTEX", "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_USE_FOUNDRY", "ANTHROPIC_FOUNDRY_RESOURCE"),
    *(f"ANTHROPIC_DEFAULT_{alias}_MODEL" for alias in ("OPUS", "SONNET", "HAIKU")),
)


@dataclass(frozen=True)
class Service:
    files: dict[Path, str]
    commands: list[str]  # to enable it


def secrets_file() -> Path:
    return Path.home() / ".config/autopilot/env"


def systemd_service(environ: Mapping[str, str], *, timer: bool = False) -> Service:
    folder = Path(environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    names = ["autopilot-tick.service", "autopilot-tick.timer"] if timer else ["autopilot.service"]
    return Service(
        {folder / name: _unit(name, _environment(environ)) for name in names},
        [
            "systemctl --user daemon-reload",
            f"systemctl --user enable {names[-1]}",
            f"systemctl --user restart {names[-1]}",
            "loginctl enable-linger   # so that it runs while you are logged out",
        ],
    )


def launchd_service(environ: Mapping[str, str]) -> Service:
    file = Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist"
    # launchd has no EnvironmentFile, so a shell reads it.
    reading_secrets = ["/bin/sh", "-c", 'set -a; [ -f "$0" ] && . "$0"; exec "$@"']
    agent = {
        "Label": _LABEL,
        "ProgramArguments": [*reading_secrets, str(secrets_file()), *AUTOPILOT, "daemon"],
        "EnvironmentVariables": _environment(environ),
        "KeepAlive": True,
        "AbandonProcessGroup": True,
        "StandardOutPath": str(user_folder() / "daemon.log"),
        "StandardErrorPath": str(user_folder() / "daemon.log"),
    }
    command = f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(file))}"
    return Service({file: plistlib.dumps(agent).decode()}, [command])


def launchd_warnings(checkout: Path) -> list[Problem]:
    """macOS grants its private folders to a terminal, and not to what launchd or cron starts."""
    if sys.platform != "darwin":
        return []
    fix = f"Move it, or give {Path(sys.executable).resolve()} Full Disk Access in System Settings"
    return [
        Problem(f"macOS may keep the service out of {what}, in ~/{name}. {fix}", level="warning")
        for what, path in (("this repository", checkout), ("autopilot itself", Path(__file__)))
        for name in _PRIVATE_ON_MACOS
        if path.is_relative_to((Path.home() / name).resolve())
    ]


def _environment(environ: Mapping[str, str]) -> dict[str, str]:
    # A relative entry would find programs in whichever checkout a run starts in.
    folders = filter(os.path.isabs, environ.get("PATH", os.defpath).split(os.pathsep))
    inherited = {name: environ[name] for name in _INHERITED if environ.get(name)}
    environment = {"PATH": os.pathsep.join(dict.fromkeys(folders)), **inherited}
    for name, value in environment.items():
        if not value.isprintable():
            raise BadInput(
                f"{name} holds a character that no service file can. Remove that character"
            )
    return environment


def _unit(name: str, environment: Mapping[str, str]) -> str:
    lines = []
    for line in (shipped("systemd") / name).read_text("utf-8").splitlines():
        if line.startswith("ExecStart="):
            # Through env, since systemd refuses quotes and backslashes in a program's own path.
            words = ["/usr/bin/env", *AUTOPILOT, line.split()[-1]]
            lines.append("ExecStart=" + " ".join(_quoted(w).replace("$", "$$") for w in words))
        elif line.startswith("Environment="):
            lines += [f"Environment={_quoted(f'{k}={v}')}" for k, v in environment.items()]
        else:
            lines.append(line)
    return "\n".join(lines) + "\n"


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
