"""A skill folder, read as a playbook of one task, so that a hook can run it."""

import re
from pathlib import Path
from typing import Any, get_args

from autopilot.config.paths import inside
from autopilot.config.text_files import read_text
from autopilot.config.yaml import Document, parse_yaml, split_front_matter
from autopilot.core.hooks import HookEventName
from autopilot.playbooks.model import Playbook

_FOLDERS = ("", "skills", ".claude/skills", ".agents/skills")


def find_skill(name: str, checkout: Path) -> Path | None:
    """The SKILL.md of the folder that `name` gives by name or by path, inside the repository."""
    files = (inside(checkout, str(Path(folder, name, "SKILL.md"))) for folder in _FOLDERS)
    return next((file for file in files if file and file.is_file()), None)


def read_skill(path: Path, checkout: Path) -> Playbook:
    """Raises BadInput."""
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
    document = Document(file, data | {"hooks": _hooks(header.data)}, lines=header.lines)
    playbook = document.validate(Playbook)
    document.finish()
    assert playbook, "`finish` raises otherwise"
    return playbook


def _hooks(header: Any) -> dict[str, list[Any]]:
    """Other tools keep events of their own under `hooks`; those are not ours to run."""
    found: dict[str, list[Any]] = {}
    for holder in (header, _member(header, "metadata")):
        for event in get_args(HookEventName):
            declared = _member(_member(holder, "hooks"), event) or []
            entries = declared if isinstance(declared, list) else [declared]
            found.setdefault(event, []).extend(map(_respelled, entries))
    return {event: entries for event, entries in found.items() if entries}


def _member(mapping: Any, key: str) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None


def _respelled(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {"trigger" if key == "skill" else key: value for key, value in entry.items()}
