"""Reads other tools' files, in which any value may be missing or have the wrong shape."""

import json
import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autopilot.config.text_files import MIB, read_text
from autopilot.config.toolchain.model import Env
from autopilot.config.yaml import Document
from autopilot.core.problems import BadInput


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_env(variables: object) -> Env:
    """Quoted so that a variable in a value is still expanded, and nothing else is."""

    def word(value: str) -> str:
        if "$" not in value:
            return shlex.quote(value)
        return '"' + re.sub(r'["`\\]|\$(?![A-Za-z_]|\{\w+\})', r"\\\g<0>", value) + '"'

    return {
        name: word(as_text(value))
        for name, value in as_dict(variables).items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
    }


def source(document: Document, *keys: str | int) -> str:
    return f"{document.file}:{document.line(*keys) or 1}"


def text_of(path: Path) -> str:
    """Empty if there is no such text file."""
    try:
        return read_text(path, limit=MIB)
    except (BadInput, ValueError):
        return ""


def data_of(path: Path) -> dict[str, Any]:
    """A JSON or TOML file. Empty if it is missing or broken."""
    try:
        return as_dict((tomllib if path.suffix == ".toml" else json).loads(text_of(path)))
    except (ValueError, RecursionError):
        return {}


@dataclass(frozen=True)
class Folder:
    path: Path

    def first(self, *patterns: str) -> str:
        """The first file that matches, or an empty string."""
        found = (file for pattern in patterns for file in sorted(self.path.glob(pattern)))
        return next((file.relative_to(self.path).as_posix() for file in found), "")

    def says(self, name: str, pattern: str) -> bool:
        return bool(re.search(pattern, text_of(self.path / name), re.M))
