"""What goes into a prompt beside the task: a subagent's persona, and the repository's rules."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from autopilot.agents.instruction_files import instruction_files, markdown_files, read_capped
from autopilot.agents.selection import short_name
from autopilot.config.yaml import split_front_matter
from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import Settings
from autopilot.core.text import listed
from autopilot.storage.state_paths import LESSONS, SETTINGS, shipped

GENERAL = "general-purpose"
MAX_INSTRUCTION_CHARS = 100_000
MAX_SCOPED_CHARS = 32_000  # of those, for single folders and patterns: most are beside the point
_MAX_NAMED = 200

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


def repository_subagents(checkout: Path) -> dict[str, Path]:
    """By the name that each declares."""
    files = reversed(markdown_files(_folders(checkout)[0]))
    return {name: file for file in files if (name := _name_in(read_capped(file) or ""))}


def repository_instructions(checkout: Path) -> str:
    """The checkout's instructions for agents, each text once; empty if it has none."""
    shown: dict[str, str] = {}  # the file that a text came from
    sections, left_out, room, scoped_room = [], [], MAX_INSTRUCTION_CHARS, MAX_SCOPED_CHARS
    seen: set[tuple[str, str]] = set()
    for file in instruction_files(checkout):
        if not file.text or {(file.text, ""), (file.text, file.scope)} & seen:
            continue
        seen.add((file.text, file.scope))
        title = f"{file.name}, for {file.scope} only" if file.scope else file.name
        text = f"As in {shown[file.text]}." if file.text in shown else file.text
        section = f"From {title}:\n\n{text}"
        if len(section) > (min(room, scoped_room) if file.scope else room):
            left_out.append(f"({title})")
            continue
        room -= len(section)
        scoped_room -= len(section) if file.scope else 0
        shown.setdefault(file.text, file.name)
        sections.append(section)
    if left_out:
        names = listed(left_out, _MAX_NAMED)
        sections.append(f"There is no room here for these. Read those that apply: {names}")
    return "\n\n".join(sections)


def approved_lessons(checkout: Path) -> str:
    text = (read_capped(checkout / LESSONS) or "").strip()
    return text and f"From {LESSONS}:\n\n{text}"


def _folders(checkout: Path) -> tuple[Path, Path, Path]:
    own = Path(os.path.expanduser("~/.claude/agents"))
    return checkout / ".claude/agents", own, shipped("references/personas")


def _files_in(folder: Path) -> list[tuple[str, str]]:
    """The stem and text of each."""
    files = markdown_files(folder)
    return [(file.stem, text) for file in files if (text := read_capped(file)) is not None]


def _name_in(text: str) -> str | None:
    name = _NAME.search(split_front_matter(text)[0] or "")
    return name[1] if name else None


def _configured(name: str, file: str, checkout: Path) -> Persona:
    text = read_capped(checkout / file)
    if text is None:
        message = f"subagents.{name}.prompt: cannot read {file}; create it, or correct the path"
        raise BadInput(Problem(message, SETTINGS))
    return _parse(text)


def _parse(text: str) -> Persona:
    front, body = split_front_matter(text)
    model = _MODEL.search(front or "")
    return Persona(body.strip(), model[1] if model and model[1] != "inherit" else None)
