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

from autopilot.agents.cli_files import read_jsonc, strings, unreadable
from autopilot.agents.personas import repository_subagents

_PLUGIN = "project"  # Claude Code puts it before the names: `project:reviewer`
_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_RULE = re.compile(r"(\w+)\((.+)\)", re.DOTALL)
_NAME = re.compile(r"[\w*.-]+")
# To ask before each use of a tool is to watch it work. Denied, it could do no work at all.
_WHOLE_TOOL = re.compile(r"[A-Z*]\w*(\((\./|:)?\*+(/\*)?\))?")
# A flag is split into rules at a space or comma after any `)`, even one inside a rule.
_ENDS_EARLY = re.compile(r"\\?\)(?=[^(]*[ ,])")
# Without -E and -P, a module in the worktree could stand in for one of ours.
_HOOKS = (sys.executable, "-E", "-P", "-m", "autopilot.agents.claude.hooks")


def deny_rules(checkout: Path) -> list[str]:
    """As flags spell them, with the `ask` rules. Raises Unstartable rather than lose one."""
    rules = [rule for name in _SETTINGS for rule in _restrictions(checkout / name)]
    meant = (each for rule in rules for each in (rule, *_also_meant(rule, checkout)))
    return [_ENDS_EARLY.sub("*", rule) for rule in meant]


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


def _restrictions(file: Path) -> Iterator[str]:
    permissions = read_jsonc(file).get("permissions") or {}
    if not isinstance(permissions, dict):
        raise unreadable(file, "`permissions` must be an object")
    asked = [rule for rule in strings(permissions.get("ask")) if not _WHOLE_TOOL.fullmatch(rule)]
    for rule in (*asked, *strings(permissions.get("deny"))):
        # It skips a malformed rule in a file, but as a flag `Bash()` would deny every command.
        if _RULE.fullmatch(rule) or _NAME.fullmatch(rule):
            yield rule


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
