"""Writes commands as the lines of one script, which fails as soon as any of them does."""

import itertools
import re
import shlex
from dataclasses import replace

from autopilot.config.toolchain.model import WORKTREE, Command, Env, Toolchain
from autopilot.config.toolchain.shell import is_simple

Line = tuple[str, str]  # a command, and where it came from

_ACTIVATE = ". .venv/bin/activate"


def scripts(tools: Toolchain) -> tuple[list[Line], list[Line]]:
    """Those of `setup` and `verify`."""
    installs = _side_by_side(tools.installs)
    pip = next((c for c in [*tools.installs, *tools.checks] if c.needs_venv), None)
    if not pip:
        return _script(installs, []), _script(tools.checks, [])
    why = f"keeps the packages of {pip.source} in the worktree"
    setup = _script(installs, [("python3 -m venv .venv", why), (_ACTIVATE, "")])
    return setup, _script([_outside_venv(c) for c in tools.checks], [(_ACTIVATE, "made by setup")])


def _side_by_side(installs: list[Command]) -> list[Command]:
    """CI's jobs share one environment here, and `uv sync` removes what it was not asked for."""
    return [
        replace(command, text=re.sub(r"^uv sync(?!.*--inexact)", "uv sync --inexact", command.text))
        if any(c.folder == command.folder and c.text.startswith("uv ") for c in installs[:number])
        else command
        for number, command in enumerate(installs)
    ]


def _outside_venv(command: Command) -> Command:
    """flake8 would read every installed package, unlike the other linters."""
    whole_tree = re.match(r"(python3? -m )?flake8( \.)?( -|$)", command.text)
    if whole_tree and is_simple(command.text) and "extend-exclude" not in command.text:
        return replace(
            command, text=command.text.replace("flake8", "flake8 --extend-exclude=.venv", 1)
        )
    return command


def _script(commands: list[Command], start: list[Line]) -> list[Line]:
    lines: list[Line] = []
    for env, group in itertools.groupby(commands, lambda command: command.env):
        alike = list(group)
        if len(alike) == 1 or not env:
            lines += [(_line(command, env), command.source) for command in alike]
            continue
        lines += [(export, alike[0].source) for export in _exports(env)]
        lines += [(_line(command, {}), command.source) for command in alike]
        if alike[-1] is not commands[-1]:
            lines.append((f"unset {' '.join(env)}", ""))
    if any(WORKTREE in text for text, _ in lines):
        lines.insert(0, ('export WORKTREE="$PWD"', "stands for CI's checkout"))
    lines = [*start, *lines]
    return [("set -e", ""), *lines] if len(lines) > 1 else lines


def _exports(env: Env) -> list[str]:
    """One each, if a value may read the variable before it."""
    if "$" in _assignments(env):
        return [f"export {name}={value}" for name, value in env.items()]
    return [f"export {_assignments(env)}"]


def _line(command: Command, env: Env) -> str:
    text, before = command.text, []
    if not is_simple(text):  # in a shell of its own, so that its `exit 0` or `set +e` ends there
        text = f"bash -eo pipefail -c {shlex.quote(text)}"
    if command.folder != ".":
        before.append(f"cd {shlex.quote(command.folder)}")
    if env and re.search(r"[$|]", text + _assignments(env)):
        before += _exports(env)
    elif env:
        text = f"{_assignments(env)} {text}"
    # The bash of macOS does not apply `set -e` to a subshell.
    return f"({' && '.join([*before, text])}) || exit" if before else text


def _assignments(env: Env) -> str:
    return " ".join(f"{name}={value}" for name, value in env.items())
