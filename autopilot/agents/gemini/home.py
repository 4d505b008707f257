"""Gives Gemini CLI the checkout's rules, skills and subagents, through a home of the job's own.

It takes settings only from the folder that it works in, which a PR can change, from files that
root owns, and from its home. So a job's home is the user's, by links, with the checkout's added.
"""

import json
import os
import re
import shutil
import tomllib
from pathlib import Path
from typing import Any

from autopilot.agents.cli_files import merged, read_file, read_jsonc, strings, unreadable
from autopilot.agents.json_extract import Json, dig
from autopilot.config.yaml import split_front_matter

# What restricts the agent or guides it. Hooks, MCP servers and the account stay the user's.
_SETTINGS = (
    "tools.exclude",
    "tools.core",
    "tools.confirmationRequired",
    "mcp.excluded",
    "skills.disabled",
    "agents.overrides",
    "context.fileFiltering",
    "security.environmentVariableRedaction",
)
_JOINED = ("exclude", "excluded", "confirmationRequired", "disabled", "blocked")
_JOINED_PATHS = ("policyPaths", "customIgnoreFilePaths")
_WEB_TOOLS = ["web_fetch", "google_web_search"]
_SKILL_FOLDERS = (".gemini/skills", ".agents/skills")
_SKILL_NAME = re.compile(r"""^\s*name:[ \t]*["']?([^"'\n]*[^"'\s])""", re.MULTILINE)
_SHELL_PREFIX = re.compile(r"(?:run_shell_command|ShellTool)\((.+)\)")
_NOTES = "REPOSITORY.md"


class RepositoryRules:
    """Raises Unstartable for a file that cannot be read."""

    def __init__(self, checkout: Path, worktree: Path, *, web_access: bool) -> None:
        self._checkout, self._worktree = checkout, worktree
        given = read_jsonc(checkout / ".gemini/settings.json")
        self._settings = merged(*(_only(given, *key.split(".")) for key in _SETTINGS))
        self._policies = _policies(checkout, given)
        self._ignored = self._ignore_patterns()
        self._skills = _skills(checkout)
        self._agents = sorted(checkout.glob(".gemini/agents/*.md"))
        # A worktree's skill would outrank the checkout's, and can only be turned off by name.
        changed = [
            name
            for name, file in _skills(worktree).items()
            if name not in self._skills or self._skills[name].read_bytes() != file.read_bytes()
        ]
        self._notes = self._instructions(given, changed)
        if changed:
            self._add({"skills": {"disabled": changed}})
        if not web_access:
            self._add({"tools": {"exclude": _WEB_TOOLS}})

    def home(self, user_home: Path, folder: Path) -> Path:
        """Made in `folder`, unless there is nothing to add to the user's."""
        additions = self._settings, self._policies, self._ignored, self._notes
        if not any((*additions, self._skills, self._agents)):
            return user_home
        shutil.rmtree(folder, ignore_errors=True)  # a start that was cut short may have left it
        folder.mkdir(mode=0o700, parents=True)
        users, ours = user_home / ".gemini", folder / ".gemini"
        (users / "tmp").mkdir(parents=True, exist_ok=True)  # conversations outlive the job
        for file in (*users.glob("agents/*.md"), *self._agents):  # it skips links among these
            _write(ours / "agents" / file.name, read_file(file))
        for number, file in enumerate(self._skills.values()):
            _link(ours / "skills" / f"repository-{number}", file.parent)
        settings = self._all_settings(users, ours)
        _write(ours / "settings.json", json.dumps(settings, indent=2))
        for entry in (*users.glob("skills/*"), *users.iterdir()):
            _link(ours / entry.relative_to(users), entry)
        for name in (".agents", ".env"):
            _link(folder / name, user_home / name)
        return folder

    def _all_settings(self, users: Path, ours: Path) -> Json:
        layers = [read_jsonc(users / "settings.json"), self._settings]
        if self._policies:
            for number, (name, text) in enumerate(self._policies):
                _write(ours / "repository-policies" / f"repository-{number}-{name}", text)
            # Naming any folder turns off the usual one.
            usual = strings(layers[0].get("policyPaths")) or [str(users / "policies")]
            layers.append({"policyPaths": [*usual, str(ours / "repository-policies")]})
        if self._ignored:
            _write(ours / "repository-ignore", self._ignored)
            path = os.path.relpath((ours / "repository-ignore").resolve(), self._worktree.resolve())
            layers.append({"context": {"fileFiltering": {"customIgnoreFilePaths": [path]}}})
        if self._notes:
            _write(ours / _NOTES, self._notes)
            names = strings(dig(layers[0], "context", "fileName"))
            layers.append({"context": {"fileName": [*names, _NOTES]}})
        return merged(*layers, joined=_JOINED + _JOINED_PATHS)

    def _add(self, settings: Json) -> None:
        self._settings = merged(self._settings, settings, joined=_JOINED)

    def _ignore_patterns(self) -> str:
        filtering = dig(self._settings, "context", "fileFiltering")
        names = [] if dig(filtering, "respectGeminiIgnore") is False else [".geminiignore"]
        names += strings(dig(filtering, "customIgnoreFilePaths"))
        return "\n".join(read_file(self._checkout / name) for name in names).strip()

    def _instructions(self, given: Json, changed_skills: list[str]) -> str:
        """What the prompt, which has AGENTS.md, CLAUDE.md and GEMINI.md, does not hold."""
        names = strings(dig(given, "context", "fileName"))
        others = [name for name in names if name not in ("AGENTS.md", "CLAUDE.md", "GEMINI.md")]
        notes = [read_file(self._checkout / name) for name in others]
        notes += [
            f"The skill `{name}` is at {file}. When it applies, read it there with the shell."
            for name, file in self._skills.items()
            if name in changed_skills
        ]
        return "\n\n".join(notes).strip()


def _only(settings: Json, section: str, key: str) -> Json:
    value = dig(settings, section, key)
    return {} if value is None else {section: {key: value}}


def _skills(root: Path) -> dict[str, Path]:
    """Each SKILL.md, by the name in it."""
    files = (
        file for folder in _SKILL_FOLDERS for file in sorted(root.glob(f"{folder}/*/SKILL.md"))
    )
    fronts = {
        file: split_front_matter(file.read_text("utf-8", "replace"))[0] or ""
        for file in files
        if file.is_file()
    }
    return {name[1]: file for file, front in fronts.items() if (name := _SKILL_NAME.search(front))}


def _policies(checkout: Path, settings: Json) -> list[tuple[str, str]]:
    """The name and text of each policy file."""
    places = [".gemini/policies", *strings(settings.get("policyPaths"))]
    paths = dict.fromkeys(checkout / os.path.expanduser(place) for place in places)
    files = [
        file
        for path in paths
        for file in ([path] if path.suffix == ".toml" else sorted(path.glob("*.toml")))
    ]
    policies = [(file.name, _checked_policy(file)) for file in files]
    # Its manual shows this form of `tools.exclude`, but it matches no command unless it is a rule.
    excluded = map(_SHELL_PREFIX.fullmatch, strings(dig(settings, "tools", "exclude")))
    if prefixes := [found[1] for found in excluded if found]:
        rule = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\npriority = 999\n'
        rule += f"commandPrefix = {json.dumps(prefixes, ensure_ascii=False)}\n"
        policies.append(("exclude.toml", rule))
    return policies


def _checked_policy(file: Path) -> str:
    """Gemini CLI would skip the whole file for one bad rule, and go on."""
    text = read_file(file)
    try:
        rules = tomllib.loads(text).get("rule", [])
    except tomllib.TOMLDecodeError as error:
        raise unreadable(file, f"this is not TOML: {error}") from None
    if not (isinstance(rules, list) and all(map(_is_rule, rules))):
        needs = "`toolName`, a `decision` of allow, deny or ask_user, and a `priority` up to 999"
        raise unreadable(file, f"each [[rule]] needs a {needs}")
    return text


def _is_rule(rule: Any) -> bool:
    return (
        bool(dig(rule, "toolName"))
        and dig(rule, "decision") in ("allow", "deny", "ask_user")
        and dig(rule, "priority") in range(1000)
    )


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")


def _link(link: Path, target: Path) -> None:
    if target.exists() and not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
