"""The shipped bundle's manifest: twelve skills, three to a group."""

from collections import Counter
from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from autopilot.config.validation_errors import quoted
from autopilot.config.yaml import read_yaml
from autopilot.core.base import Strict
from autopilot.skills.check import MANIFEST_FILE
from autopilot.skills.skill import SKILL_FILE

_PER_GROUP = 3

Group = Literal["orchestration", "history", "discovery", "governance"]


class Entry(Strict):
    id: str
    group: Group
    path: str


class Manifest(Strict):
    version: int = Field(ge=1, le=1)
    skills: list[Entry]


def check_manifest(bundle: Path, names: list[str]) -> None:
    """Raises BadInput unless it lists exactly the skills in `names`."""
    document = read_yaml(bundle / MANIFEST_FILE)  # JSON is YAML, and this way it has lines
    if manifest := document.validate(Manifest):
        listed = [entry.id for entry in manifest.skills]
        for n, entry in enumerate(manifest.skills):
            if entry.id not in names:
                document.error(f"there is no skill {quoted(entry.id)}; remove it", "skills", n)
            elif entry.id in listed[:n]:
                document.error(f"{quoted(entry.id)} is listed twice; keep one", "skills", n)
            elif entry.path != (path := f"{entry.id}/{SKILL_FILE}"):
                document.error(f"the path is wrong; write {quoted(path)}", "skills", n, "path")
        for name in (name for name in names if name not in listed):
            document.error(f"the skill {quoted(name)} is not listed; add it", "skills")
        sizes = Counter(entry.group for entry in manifest.skills)
        for group in (group for group in get_args(Group) if sizes[group] != _PER_GROUP):
            document.error(f"`{group}` has {sizes[group]} skills; give it {_PER_GROUP}", "skills")
    document.finish()
