"""Hands Claude Code what the checkout's `.claude/` holds: deny rules, skills and subagents.

Left to itself it would take them from the worktree, where a PR can change them, and would run the
hooks that it found there.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from autopilot.agents.personas import repository_subagents
from autopilot.config.text_files import read_text
from autopilot.core.problems import BadInput
from autopilot.jobs.agent_protocol import Unstartable

_PLUGIN = "project"  # Claude Code puts it before the names: `project:reviewer`
_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_RULE = re.compile(r"(\w+)\((.+)\)", re.DOTALL)
# Without -E and -P, a module in the worktree could stand in for one of ours.
_HOOKS = (sys.executable, "-E", "-P", "-m", "autopilot.agents.claude.hooks")


class _Permissions(BaseModel):
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class _SettingsFile(BaseModel):
    permissions: _Permissions = _Permissions()


def deny_rules(checkout: Path) -> list[str]:
    """With the `ask` rules, since nobody can answer. Raises Unstartable rather than lose one."""
    rules = [rule for name in _SETTINGS for rule in _restrictions(checkout, name)]
    return [each for rule in rules for each in (rule, *_also_meant(rule, checkout))]


def write_plugin(folder: Path, checkout: Path, declared: Sequence[str]) -> Path:
    """A plugin can add skills, subagents and hooks, and leaves `--settings` to the user."""
    plugin = folder / "plugin"
    shutil.rmtree(plugin, ignore_errors=True)  # of a start that was cut short
    hooks = {
        "PermissionRequest": _hook("approve", *declared),
        "SubagentStart": _hook("instruct", str(checkout)),
    }
    _write(plugin / ".claude-plugin/plugin.json", {"name": _PLUGIN})
    _write(plugin / "hooks/hooks.json", {"hooks": hooks})
    for name in ("skills", "commands"):
        if os.path.isdir(source := checkout / ".claude" / name):
            (plugin / name).symlink_to(source)
    (plugin / "agents").mkdir()
    # Side by side: a subfolder would become part of the name, which a deny rule must match.
    for number, file in enumerate(repository_subagents(checkout).values()):
        shutil.copyfile(file, plugin / "agents" / f"{number}.md")
    return plugin


def _restrictions(checkout: Path, name: str) -> list[str]:
    if not os.path.lexists(checkout / name):
        return []
    try:
        text = read_text(checkout / name, name).rstrip() or "{}"
        permissions = _SettingsFile.model_validate(json.loads(text)).permissions
        return [*permissions.ask, *permissions.deny]
    except json.JSONDecodeError as error:
        problem = f"{name}:{error.lineno}: this is not valid JSON ({error.msg})"
    except ValidationError:
        problem = f"{name}: `permissions.deny` and `permissions.ask` must be lists of text"
    except BadInput as error:
        problem = str(error)
    raise Unstartable(f"{problem}. Claude Code is not started without that file's deny rules")


def _also_meant(rule: str, checkout: Path) -> Iterator[str]:
    """The rule for the same thing by another name. A file is in the checkout and the worktree."""
    tool, subject = found.groups() if (found := _RULE.fullmatch(rule)) else ("", "")
    if tool in ("Agent", "Task", "Skill"):
        yield f"{tool}({_PLUGIN}:{subject})"
    if tool not in ("Read", "Edit") or subject.startswith("!"):
        return
    if subject.startswith(("//", "~/")):
        path = Path(os.path.expanduser(subject.removeprefix("/")))
        if path.is_relative_to(checkout):  # on the command line, `/` is the worktree
            yield f"{tool}(/{'**' if path == checkout else path.relative_to(checkout)})"
        return
    root = re.sub(r"[][()\\?]", "*", str(checkout))  # these would be read as a pattern
    depth = "." if subject.startswith(("/", "../")) else "**"
    in_checkout = os.path.normpath(f"{root}/{depth}/{subject}")
    yield f"{tool}(/{in_checkout})"


def _hook(*arguments: str) -> list[object]:
    return [{"hooks": [{"type": "command", "command": shlex.join((*_HOOKS, *arguments))}]}]


def _write(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(value))
