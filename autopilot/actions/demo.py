"""The demo's scratch repository: a small program, a todo, and settings for a scripted agent."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from autopilot.core.problems import BadInput
from autopilot.git.command import Git
from autopilot.storage.state_paths import SETTINGS, shipped

TODO = "todos/doing/top-words.md"

# Set in this repository only, so that it needs nothing from the user's git and runs none of it.
_GIT_CONFIG = {
    "user.name": "autopilot demo",
    "user.email": "demo@localhost",
    "commit.gpgSign": "false",
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.autocrlf": "false",
}


async def build_demo(folder: Path | None) -> Path:
    """In `folder`, which must be new or empty, or else in a temporary one."""
    checkout = _empty_folder(folder).resolve()
    start = shipped("references/demo/start")
    for file in start.rglob("*"):
        if file.is_file() and file.suffix != ".pyc":  # pip compiles whatever it installs
            copy = checkout / file.relative_to(start)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())
    (checkout / SETTINGS).write_text(_settings(), "utf-8")
    git = Git(checkout)
    await git("init", "--quiet", "--initial-branch=main")
    for key, value in _GIT_CONFIG.items():
        await git("config", key, value)
    await git("add", "--all")
    await git("commit", "--quiet", "--message", "Count the words in a file")
    return checkout


def path_with_python() -> str:
    """A PATH on which the demo's commands find this interpreter as `python3`."""
    path, found = os.environ.get("PATH", os.defpath), shutil.which("python3")
    if found and Path(found).samefile(sys.executable):
        return path
    return os.pathsep.join((str(Path(sys.executable).parent), path))


def _empty_folder(folder: Path | None) -> Path:
    if folder is None:
        return Path(tempfile.mkdtemp(prefix="autopilot-demo-"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        cause = "is not empty" if any(folder.iterdir()) else None
    except OSError as error:
        cause = f"cannot be used as a folder ({error.strerror})"
    if cause:
        raise BadInput(f"{folder} {cause}. Name a new or empty folder, or none for a temporary one")
    return folder


def _settings() -> str:
    agent = [sys.executable, "-I", "-S", str(shipped("references/demo/agent.py"))]
    settings = {
        "base": "main",
        "forge": {"kind": "local"},
        "agents": {"scripted": {"kind": "command", "argv": agent}},
        "verify": "python3 -m unittest",
    }
    return "# The demo's agent is a script, not a model.\n" + yaml.safe_dump(
        settings, sort_keys=False, allow_unicode=True, width=1000
    )
