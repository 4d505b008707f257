"""Which program an agent's settings name, and whether this machine has it."""

import os
import re
import shutil
from itertools import takewhile
from pathlib import Path

from autopilot.core.settings import AgentSettings

INSTALL = {
    "claude": "npm install -g @anthropic-ai/claude-code",
    "codex": "npm install -g @openai/codex",
    "gemini": "npm install -g @google/gemini-cli",
    "opencode": "npm install -g opencode-ai",
}
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|ruby|perl|php|(ba|da|z)?sh")
_LAUNCHER = re.compile(
    r"env|npx|npm|pnpm|yarn|bunx|deno|dlx|exec|uvx?|pipx|poetry|cargo|go|tool|run|docker|ssh"
)
_PACKAGE = re.compile(r"(?:.*/)?([a-z][\w-]*?)(?:-(?:acp|agent|ai|cli|code))*(?:\.\w+|@.*|==.*)?")


def split_argv(agent: AgentSettings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words that start the agent, and the user's extra flags for a CLI."""
    if agent.kind in ("acp", "command"):
        return agent.argv, ()
    program = tuple(takewhile(lambda word: not word.startswith("-"), agent.argv))
    return program or (agent.kind,), agent.argv[len(program) :]


def program_name(agent: AgentSettings) -> str | None:
    """What its program goes by: `qwen` for both `/opt/qwen` and `npx @qwen-code/qwen-code@1`."""
    for word in agent.argv:
        name = Path(word).name
        if not (_LAUNCHER.fullmatch(name) or _INTERPRETER.fullmatch(name) or _is_option(word)):
            found = _PACKAGE.fullmatch(word)
            return found[1] if found else None
    return None


def _is_option(word: str) -> bool:
    return re.match(r"-|\w+=(?!=)", word) is not None


def find_program(agent: AgentSettings, checkout: Path) -> tuple[str, ...] | None:
    """The words that start the agent from any folder, or None if it is not installed.

    Relative paths mean the user's checkout: the file may be untracked, and a PR must not be able
    to replace its own reviewer.
    """
    name, *arguments = split_argv(agent)[0]
    if "/" in name:
        name = str(checkout / os.path.expanduser(name))
    search = agent.env.get("PATH", os.environ.get("PATH", os.defpath)).split(os.pathsep)
    found = shutil.which(name, path=os.pathsep.join(str(checkout / folder) for folder in search))
    if found is None:
        return None
    if _INTERPRETER.fullmatch(Path(found).name):
        script = next((word for word in arguments if not word.startswith("-")), None)
        if script and os.path.isfile(checkout / script):
            arguments[arguments.index(script)] = str(checkout / script)
    return found, *arguments


def not_installed(name: str, agent: AgentSettings, checkout: Path) -> str:
    """Why `find_program` found nothing, and the fix."""
    program = split_argv(agent)[0][0]
    if "/" not in program:
        how = f" (`{INSTALL[program]}`)" if program in INSTALL else ""
        cause = f"which is not on PATH; install it{how}, or give its path in agents.{name}.argv"
    elif os.path.isfile(checkout / os.path.expanduser(program)):
        cause = f"which is not executable; run `chmod +x {program}`"
    else:
        cause = f"which does not exist; correct agents.{name}.argv"
    return f"agent `{name}` runs `{program}`, {cause}"
