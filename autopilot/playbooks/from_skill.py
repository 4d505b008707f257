"""A skill folder, read as a playbook of one task, so that a hook can run it."""

import re
from pathlib import Path
from typing import Any, get_args

from autopilot.config.paths import inside
from autopilot.config.text_files import read_text
from autopilot.config.yaml import Document, parse_yaml, split_front_matter
from autopilot.core.hooks import HookEventName
from autopilot.core.problems import BadInput, errors
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import playbook_files, read_playbook

_FOLDERS = ("", "skills", ".claude/skills", ".agents/skills")


def find_playbook_or_skill(name: str, checkout: Path) -> tuple[Playbook | None, Path | None]:
    """By name or by path. The file is given only for a playbook. Raises BadInput if not valid."""
    files = playbook_files(checkout)
    if file := files.get(name) or next((f for f in files.values() if f == checkout / name), None):
        parsed = read_playbook(file, checkout)
        if parsed.playbook is None:
            raise BadInput(*errors(parsed.problems))
        return parsed.playbook, file
    for folder in _FOLDERS:
        if (skill := inside(checkout, str(Path(folder, name, "SKILL.md")))) and skill.is_file():
            return _read_skill(skill, checkout), None
    return None, None


def _read_skill(path: Path, checkout: Path) -> Playbook:
    file = str(path.relative_to(checkout.resolve()))
    front, body = split_front_matter(read_text(path, file))
    header = parse_yaml(front or "", file, first_line=2)
    name = re.sub(r"[^a-z0-9]+", "-", path.parent.name.lower()).strip("-")[:60] or "skill"
    task = {
        "name": name,
        "capability": "implementation",
        # Braces are spaced out, since a skill declares no variables for them to refer to.
        "prompt": f"Follow this skill. Its files are in {Path(file).parent}.\n\n"
        + re.sub(r"\{\{(?=\s*(variables|input)\.)", "{ {", body),
        "success": f"What the skill in {file} asks for has been done",
    }
    data = {"name": name, "description": f"The skill {name}", "tasks": [task]}
    document = Document(file, data | {"hooks": skill_hooks(header.data)}, lines=header.lines)
    playbook = document.validate(Playbook)
    document.finish()
    assert playbook, "`finish` raises otherwise"
    return playbook


def skill_hooks(header: Any) -> dict[str, list[Any]]:
    """Other tools keep events of their own under `hooks`; those are not ours to run."""
    found: dict[str, list[Any]] = {}
    for holder in (header, _member(header, "metadata")):
        for event in get_args(HookEventName):
            declared = _member(_member(holder, "hooks"), event) or []
            entries = declared if isinstance(declared, list) else [declared]
            found.setdefault(event, []).extend(map(_skill_as_trigger, entries))
    return {event: entries for event, entries in found.items() if entries}


def _member(mapping: Any, key: str) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None


def _skill_as_trigger(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {"trigger" if key == "skill" else key: value for key, value in entry.items()}
