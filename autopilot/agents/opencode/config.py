"""Gives opencode the checkout's rules, instructions, skills and agents, as inline config.

Its own reading of a project is turned off, since that would be of the worktree.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from wcmatch import glob

from autopilot.agents.cli_files import (
    merged,
    parse_jsonc,
    read_file,
    read_jsonc,
    strings,
    unreadable,
)
from autopilot.agents.json_extract import Json, dig
from autopilot.config.yaml import split_front_matter

INLINE = "OPENCODE_CONFIG_CONTENT"
_NAMES = ("opencode.json", "opencode.jsonc")
# What restricts the agent or guides it. Nothing here starts a program or holds a key.
_KEYS = (
    *("permission", "tools", "agent", "mode", "default_agent", "instructions", "skills"),
    *("enabled_providers", "disabled_providers"),
)
_JOINED = ("instructions", "paths", "disabled_providers")
_SHARED_SKILLS = {  # and the variables OPENCODE_DISABLE_..., with which a user turns them off
    ".claude/skills": ("EXTERNAL_SKILLS", "CLAUDE_CODE", "CLAUDE_CODE_SKILLS"),
    ".agents/skills": ("EXTERNAL_SKILLS",),
}
# The last rule that matches wins, and a key that the user has too would keep its earlier place.
_NO_WEB = {"permission": {"webfetch*": "deny", "websearch*": "deny"}}
_VARIABLE = re.compile(r"\{env:([^}]+)\}")
_RELATIVE_FILE = re.compile(r"\{file:(?![/~])")
_COLON_IN_VALUE = re.compile(r"""^(\w+): +([^\s"'|>{\[].*: .*)$""", re.MULTILINE)


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def user_config(env: Mapping[str, str]) -> Json:
    """All that opencode would read without a project. Raises Unstartable."""
    usual, *others = _user_folders(env)
    files = [usual / name for name in ("config.json", *_NAMES)]
    files += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    files += [folder / name for folder in others for name in _NAMES]
    texts = [*((read_file(file), str(file)) for file in files), (env.get(INLINE, ""), INLINE)]
    layers = (
        parse_jsonc(_VARIABLE.sub(lambda found: env.get(found[1], ""), text), source)
        for text, source in texts
    )
    return merged(*layers, joined=_JOINED)


def job_config(checkout: Path, folder: Path, env: Mapping[str, str], *, web_access: bool) -> Json:
    """Writes the agents' prompts to `folder`. Raises Unstartable."""
    files = [place / name for place in (checkout, checkout / ".opencode") for name in _NAMES]
    agents = {"agent": _agents(checkout / ".opencode", folder)}
    project = _unattended(merged(*map(_project_config, files), agents, joined=_JOINED))
    users = user_config(env)
    whole = merged(users, project, joined=_JOINED)
    found = {
        "instructions": _instructions(strings(whole.get("instructions")), checkout),
        "skills": {"paths": _skill_folders(strings(dig(whole, "skills", "paths")), checkout, env)},
        "disabled_providers": strings(whole.get("disabled_providers")),
    }
    inline = _with_rule_tables(parse_jsonc(env.get(INLINE, ""), INLINE))
    config = merged(project, inline, found)
    if web_access:
        return config
    # An agent's own rules outrank the general ones.
    names = [name for place in _user_folders(env) for name in _agent_files(place)]
    names += whole["agent"]
    return merged(config, _NO_WEB, {"agent": dict.fromkeys(names, _NO_WEB)})


def _user_folders(env: Mapping[str, str]) -> list[Path]:
    usual = Path(env.get("XDG_CONFIG_HOME") or home_of(env) / ".config") / "opencode"
    named = [Path(env["OPENCODE_CONFIG_DIR"])] if env.get("OPENCODE_CONFIG_DIR") else []
    return [usual, home_of(env) / ".opencode", *named]


def _project_config(file: Path) -> Json:
    config = {key: value for key, value in read_jsonc(file).items() if key in _KEYS}
    if not isinstance(config.get("agent", {}), dict):
        raise unreadable(file, "`agent` must be an object")
    beside = json.dumps(f"{{file:{file.parent}/")[1:-1]
    return _with_rule_tables(json.loads(_RELATIVE_FILE.sub(lambda _: beside, json.dumps(config))))


def _with_rule_tables(config: Json) -> Json:
    """`"permission": "deny"` is short for a table, and only as one does it merge with others."""
    short = config.get("permission")
    config = config | {"permission": {"*": short}} if isinstance(short, str) else config
    if isinstance(agents := config.get("agent"), dict):
        tables = {k: _with_rule_tables(v) for k, v in agents.items() if isinstance(v, dict)}
        return config | {"agent": agents | tables}
    return config


def _unattended(config: Json) -> Json:
    """`--auto` allows whatever asks. That suits a whole tool, but not a pattern singled out."""
    owners = [config]
    owners += [each for key in ("agent", "mode") for each in _tables(config.get(key))]
    for rules in (rules for owner in owners for rules in _tables(owner.get("permission"))):
        rules |= {
            key: "deny" for key, action in rules.items() if action == "ask" and str(key).strip("*/")
        }
    return config


def _tables(value: object) -> list[Json]:
    values = value.values() if isinstance(value, dict) else ()
    return [each for each in values if isinstance(each, dict)]


def _agent_files(place: Path) -> dict[str, Path]:
    return {
        file.relative_to(folder).with_suffix("").as_posix(): file
        for folder in (place / "agent", place / "agents")
        for file in sorted(folder.rglob("*.md"))
    }


def _agents(place: Path, folder: Path) -> Json:
    agents = {}
    for number, (name, file) in enumerate(_agent_files(place).items()):
        front, body = split_front_matter(read_file(file))
        agent = _with_rule_tables(_front_matter(front or "", file))
        if body.strip():  # in a file, because a variable holds only so much
            prompt = folder / f"agent-{number}.md"
            prompt.write_text(body, "utf-8")
            agent["prompt"] = f"{{file:{prompt}}}"
        agents[str(agent.pop("name", name))] = agent
    return agents


def _front_matter(text: str, file: Path) -> Json:
    # opencode accepts a colon in a plain value, as descriptions often have.
    quoted = _COLON_IN_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2])}", text)
    try:
        keys: Any = yaml.safe_load(quoted) or {}
    except yaml.YAMLError:
        keys = None
    if not isinstance(keys, dict):
        raise unreadable(file, "its front matter is not a YAML mapping")
    return keys


def _instructions(patterns: list[str], checkout: Path) -> list[str]:
    found = []
    for pattern in patterns:
        if pattern.startswith(("/", "~/", "http://", "https://")):
            found.append(pattern)
        else:
            flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.NODIR
            names = glob.glob(pattern, flags=flags, root_dir=checkout)
            found += [str(checkout / name) for name in sorted(names)]
    return found


def _skill_folders(named: list[str], checkout: Path, env: Mapping[str, str]) -> list[str]:
    """One switch keeps out the worktree's shared skills, and the user's with them."""
    shared = [
        folder
        for folder, switches in _SHARED_SKILLS.items()
        if not any(env.get(f"OPENCODE_DISABLE_{name}") in ("1", "true") for name in switches)
    ]
    folders = [home_of(env) / name for name in shared]
    folders += [checkout / name for name in (*shared, ".opencode/skill", ".opencode/skills")]
    folders += [
        home_of(env) / name[2:] if name.startswith("~/") else checkout / name for name in named
    ]
    return [str(folder) for folder in folders if folder.is_dir()]
