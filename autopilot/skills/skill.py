"""Reads a skill's folder, and checks it against the Agent Skills standard."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from autopilot.config.markdown import Block, blocks
from autopilot.config.text_files import read_text
from autopilot.config.validation_errors import quoted
from autopilot.config.yaml import Document, parse_yaml, salvage, split_front_matter
from autopilot.core.base import Strict
from autopilot.core.hooks import Hooks
from autopilot.core.problems import BadInput, Problem
from autopilot.playbooks.from_skill import skill_hooks

SKILL_FILE = "SKILL.md"
_MAX_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
_ADVISED_LINES = 500


class Header(Strict):
    name: str
    description: str
    license: str = ""
    compatibility: str = ""
    metadata: dict[str, str] = Field(default_factory=dict)
    allowed_tools: str = Field(default="", alias="allowed-tools")


class _Metadata(Strict):
    hooks: Hooks


@dataclass(frozen=True)
class Skill:
    folder: Path
    text: str
    header: Header  # the keys that are valid
    front: Document  # for its lines, and the problems found in it

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder.name in ("", "..") else self.folder.name

    @property
    def file(self) -> str:
        return self.front.file


@dataclass
class Section:
    line: int
    blocks: list[Block] = field(default_factory=list)

    def items(self) -> list[Block]:
        """The first paragraph of each bullet."""
        lists = (block for block in self.blocks if block.kind == "list")
        return [item.children[0] for each in lists for item in each.children if item.children]

    def leading_names(self) -> dict[str, int]:
        """What each bullet opens with in backticks, and its line."""
        matches = ((re.match(r"`([^`]+)`", item.flat), item.line) for item in self.items())
        return {match[1]: line for match, line in matches if match}

    @property
    def text(self) -> str:
        return " ".join(filter(None, (block.flat for block in _walk(self.blocks))))


def sections(text: str, file: str) -> dict[str, Section]:
    """By their second-level headings, in lower case."""
    found: dict[str, Section] = {}
    current = Section(0)
    for block in blocks(text, file):
        if block.level == 2:
            current = found.setdefault(block.flat.lower(), Section(block.line))
        else:
            current.blocks.append(block)
    return found


def read_skill(folder: Path) -> Skill:
    """Raises BadInput if there is no front matter to read. Other errors are in `front.problems`."""
    file = str(folder / SKILL_FILE)
    text = read_text(folder / SKILL_FILE, file)
    yaml, _ = split_front_matter(text)
    if yaml is None:
        fix = "open the file with `name` and `description` between two `---` lines"
        raise BadInput(Problem(f"there is no front matter; {fix}", file, 1))
    front = parse_yaml(yaml, file, first_line=2)
    _take_hooks(front)
    header = front.validate(Header) or salvage(Header, front.data, name="", description="")
    skill = Skill(folder, text, header, front)
    _check_header(skill)
    if text.count("\n") > _ADVISED_LINES:
        front.warn(f"over {_ADVISED_LINES} lines; move detail to files that it refers to")
    return skill


def _take_hooks(front: Document) -> None:
    """`metadata.hooks` is checked as a run would read it. The rest of `metadata` must be text."""
    metadata = front.data.get("metadata") if isinstance(front.data, dict) else None
    if isinstance(metadata, dict) and isinstance(metadata.get("hooks"), dict):
        data = {"metadata": {"hooks": skill_hooks({"hooks": metadata.pop("hooks")})}}
        Document(front.file, data, front.problems, front.lines).validate(_Metadata, "metadata")


def _check_header(skill: Skill) -> None:
    front = skill.front
    for key, limit in _MAX_LENGTHS.items():
        value = getattr(skill.header, key).strip()
        if len(value) > limit:
            front.error(f"`{key}` has {len(value)} characters; shorten it to {limit}", key)
        elif not value and key != "compatibility" and front.fits(key):
            front.error(f"`{key}` is empty; write one", key)
    name = unicodedata.normalize("NFKC", skill.header.name.strip())
    if name and (name != name.lower() or not all(part.isalnum() for part in name.split("-"))):
        fix = "use lower-case letters and digits, with single hyphens between them"
        front.error(f"{quoted(name)} cannot be a skill's name; {fix}", "name")
    if name and name != unicodedata.normalize("NFKC", skill.name):
        cause = f"the name {quoted(name)} is not the folder's, {quoted(skill.name)}"
        front.error(f"{cause}; rename one of them", "name")


def _walk(found: list[Block]) -> Iterator[Block]:
    for block in found:
        yield block
        yield from _walk(block.children)
