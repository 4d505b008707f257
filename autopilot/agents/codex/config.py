"""Reads Codex's settings, from its files and its flags, and spells ours in its TOML."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path

from autopilot.agents.cli_files import strings
from autopilot.agents.json_extract import Json, dig


def read_config(file: Path) -> Json:
    """Empty if there is none. Raises OSError or ValueError."""
    try:
        return tomllib.loads(file.read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        return {}


def user_config(home: Path, flags: Sequence[str]) -> Json:
    """`config.toml`, under the profile that the flags select."""
    files = [] if "--ignore-user-config" in flags else ["config.toml"]
    files += [f"{profile}.config.toml" for profile in flag_values(flags, "--profile", "-p")]
    config: Json = {}
    for name in files:
        with suppress(OSError, ValueError):  # Codex will say what is wrong with it
            config = merged(config, read_config(home / name))
    return config


def flag_config(flags: Sequence[str]) -> Json:
    """What the `-c` flags set."""
    config: Json = {}
    for setting in flag_values(flags, "--config", "-c"):
        key, _, text = (part.strip() for part in setting.partition("="))
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = text
        config = merged(config, reduce(lambda v, name: {name: v}, reversed(key.split(".")), value))
    return config


def flag_values(flags: Sequence[str], *spellings: str) -> Iterator[str]:
    for flag, following in zip(flags, (*flags[1:], ""), strict=False):
        name, joined, value = flag.partition("=")
        if name in spellings:
            yield value if joined else following


def hides_variable(config: Json, name: str) -> bool:
    """Whether commands would not get it, for its name."""
    policy = config.get("shell_environment_policy")
    patterns = strings(dig(policy, "exclude"))
    if dig(policy, "ignore_default_excludes") is False:
        patterns += ["*KEY*", "*SECRET*", "*TOKEN*"]
    return any(fnmatchcase(name, pattern.upper()) for pattern in patterns)


def merged(under: Json, over: Json) -> Json:
    tables = [key for key in over if all(isinstance(c.get(key), dict) for c in (under, over))]
    return under | over | {key: merged(under[key], over[key]) for key in tables}


def as_flags(settings: Json) -> tuple[str, ...]:
    return tuple(word for key, value in settings.items() for word in ("-c", f"{key}={toml(value)}"))


def toml(value: object) -> str:
    """One value, on one line."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml(key)}={toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
