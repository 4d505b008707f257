"""The scratch repositories of `demo`: each a small program, a todo and a scripted agent."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from autopilot.core.problems import BadInput
from autopilot.git.command import Git
from autopilot.runs.identity import plan_runs
from autopilot.storage.state_paths import SETTINGS, RepoStateDir, shipped

TODO = "todos/doing/top-words.md"
BASE_SETTINGS = {"base": "main", "forge": {"kind": "local"}, "verify": "python3 -m unittest"}

# Set in this repository only, so that it needs nothing from the user's git and runs none of it.
_GIT_CONFIG = {
    "user.name": "autopilot demo",
    "user.email": "demo@localhost",
    "commit.gpgSign": "false",
    "core.hooksPath": os.devnull,
    "core.excludesFile": os.devnull,
    "core.autocrlf": "false",
}


async def build_demo(folder: Path | None, *, live: bool = False) -> Path:
    """In `folder`, which must be new or empty, or else in a temporary one."""
    checkout = await _new_repository(folder, "start")
    if live:
        _copy("live", checkout)
        with (checkout / ".gitignore").open("a") as ignored:
            ignored.write(f"/{SETTINGS}\n")  # the user's agents may have keys in their `env`
    else:
        (checkout / SETTINGS).write_text(_settings(), "utf-8")
    await _commit(checkout, "Count the words in a file")
    return checkout


async def build_tutorial(folder: Path | None) -> Path:
    """With no settings, since the tutorial begins at `init`. Its agent is one of its files."""
    # An earlier plan of the same name would make `export` ambiguous in the tutorial's commands.
    if folder and plan_runs(RepoStateDir(_empty_folder(folder).resolve())):
        raise BadInput(f"autopilot remembers an earlier plan in {folder}. Name another folder")
    checkout = await _new_repository(folder, "tutorial")
    await _commit(checkout, "List the orders")
    return checkout


def path_with_python() -> str:
    """A PATH on which the demo's commands find this interpreter as `python3`."""
    path, found = os.environ.get("PATH", os.defpath), shutil.which("python3")
    if found and Path(found).samefile(sys.executable):
        return path
    return os.pathsep.join((str(Path(sys.executable).parent), path))


async def _new_repository(folder: Path | None, part: str) -> Path:
    checkout = _empty_folder(folder).resolve()
    git = Git(checkout)
    await git("init", "--quiet", "--initial-branch=main")
    for key, value in _GIT_CONFIG.items():
        await git("config", key, value)
    _copy(part, checkout)
    return checkout


async def _commit(checkout: Path, message: str) -> None:
    git = Git(checkout)
    await git("add", "--all")
    await git("commit", "--quiet", "--message", message)


def _copy(part: str, checkout: Path) -> None:
    source = shipped(f"references/demo/{part}")
    for file in source.rglob("*"):
        if file.is_file() and file.suffix != ".pyc":  # pip compiles whatever it installs
            copy = checkout / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())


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
    settings = {**BASE_SETTINGS, "agents": {"scripted": {"kind": "command", "argv": agent}}}
    return "# The demo's agent is a script, not a model.\n" + yaml.safe_dump(
        settings, sort_keys=False, allow_unicode=True, width=1000
    )
