"""What goes into a prompt beside the task: a subagent's persona, and the repository's rules."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from autopilot.agents.selection import short_name
from autopilot.config.text_files import open_leniently
from autopilot.config.yaml import split_front_matter
from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import Settings
from autopilot.storage.state_paths import LESSONS, SETTINGS, shipped

GENERAL = "general-purpose"
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
MAX_FILE_CHARS = 32_000

# Not read as YAML: Claude Code accepts descriptions that no YAML parser does.
_MODEL = re.compile(r"""^model:[ \t]*["']?(\w[^\s"']*)""", re.MULTILINE)
_NAME = re.compile(r"""^name:[ \t]*["']?([^"'#\n]*[^"'#\s])""", re.MULTILINE)


@dataclass(frozen=True)
class Persona:
    prompt: str
    model: str | None = None  # a Claude Code model name; other agents ignore it


def find_persona(name: str, settings: Settings, checkout: Path) -> Persona | None:
    """None if the name is unknown. Raises BadInput if the settings name a file that is missing."""
    names = list(dict.fromkeys((name, short_name(name))))
    for candidate in names:
        configured = settings.subagents.get(candidate)
        if configured and configured.prompt:
            return _configured(candidate, configured.prompt, checkout)
        for folder in _folders(checkout):
            files = _files_in(folder)
            found = [text for _, text in files if _name_in(text) == candidate]
            if found := found or [text for stem, text in files if stem == candidate]:
                return _parse(found[0])
    known = any(candidate in settings.subagents or candidate == GENERAL for candidate in names)
    return Persona("") if known else None


def persona_names(settings: Settings, checkout: Path) -> list[str]:
    """For the planner to choose from. The user's own are left out, since a plan is the team's."""
    ours, _, shipping = _folders(checkout)
    names = {_name_in(text) or stem for f in (ours, shipping) for stem, text in _files_in(f)}
    return sorted(names | settings.subagents.keys())


def repository_instructions(checkout: Path) -> str:
    """The checkout's instructions for agents, each text once; empty if it has none."""
    texts: dict[str, str] = {}
    for name in INSTRUCTION_FILES:
        text = (_read(checkout / name) or "").strip()
        only_a_pointer = text.removeprefix("@").removeprefix("./") in INSTRUCTION_FILES
        if text and not only_a_pointer:
            texts.setdefault(text, name)
    return "\n\n".join(f"From {name}:\n\n{text}" for text, name in texts.items())


def approved_lessons(checkout: Path) -> str:
    text = (_read(checkout / LESSONS) or "").strip()
    return text and f"From {LESSONS}:\n\n{text}"


def _folders(checkout: Path) -> tuple[Path, Path, Path]:
    own = Path(os.path.expanduser("~/.claude/agents"))
    return checkout / ".claude/agents", own, shipped("references/personas")


def _files_in(folder: Path) -> list[tuple[str, str]]:
    """The stem and text of each, those in subfolders last. A subfolder may be a link."""
    files = {*folder.rglob("*.md"), *folder.glob("*/**/*.md")}
    in_order = sorted(files, key=lambda file: (len(file.parts), file))
    return [(file.stem, text) for file in in_order if (text := _read(file)) is not None]


def _name_in(text: str) -> str | None:
    name = _NAME.search(split_front_matter(text)[0] or "")
    return name[1] if name else None


def _configured(name: str, file: str, checkout: Path) -> Persona:
    text = _read(checkout / file)
    if text is None:
        message = f"subagents.{name}.prompt: cannot read {file}; create it, or correct the path"
        raise BadInput(Problem(message, SETTINGS))
    return _parse(text)


def _parse(text: str) -> Persona:
    front, body = split_front_matter(text)
    model = _MODEL.search(front or "")
    return Persona(body.strip(), model[1] if model and model[1] != "inherit" else None)


def _read(path: Path) -> str | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open_leniently(path) as file:
        text = file.read(MAX_FILE_CHARS)
        return f"{text}\n\n[Cut short. Read the rest in {path.name}.]" if file.read(1) else text
