"""Finds a checkout's instructions for agents: AGENTS.md and its kin, rules, and their imports."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from autopilot.config.text_files import open_leniently
from autopilot.config.yaml import split_front_matter
from autopilot.core.ignored_files import DEPENDENCY_FOLDERS, is_fixture, is_private
from autopilot.git.command import run_git_blocking

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
MAX_FILE_CHARS = 32_000

_PERSONAL = ("CLAUDE.local.md", "AGENTS.override.md")
_IN_A_FOLDER = (*INSTRUCTION_FILES, ".claude/CLAUDE.md", *_PERSONAL)
_MAX_IMPORT_DEPTH = 5
# Code is matched only to be passed over: `@name` in it is no import.
_IMPORT = re.compile(
    r"^[ \t]*(```|~~~)(?s:.*?)(?:^[ \t]*\1|\Z)|`[^`\n]*`|(?<!\S)@(?P<path>(?:\\ |\S)+)", re.M
)
# Not read as YAML, in which a bare `**/*.py` is an error.
_PATHS = re.compile(r"^paths:(.*(?:\n[ \t-].*)*)", re.M)


@dataclass(frozen=True)
class InstructionFile:
    name: str  # its path, from the checkout if it is in there
    text: str  # empty if it only imports others
    scope: str  # the folder or the patterns that it is for; empty for everything


def instruction_files(checkout: Path) -> list[InstructionFile]:
    """Each is followed by its imports. Those for everything come first, then the least nested."""
    rules = [(file, _paths_of(file)) for file in markdown_files(checkout / ".claude/rules")]
    starts = [(checkout / name, "") for name in _IN_A_FOLDER]
    starts += sorted(rules, key=lambda rule: bool(rule[1]))
    starts += [(checkout / f / name, f"{f}/") for f in _folders(checkout) for name in _IN_A_FOLDER]
    seen: set[tuple[str, str]] = set()

    def load(file: Path, scope: str, depth: int) -> Iterator[InstructionFile]:
        if not os.path.isfile(file) or not _may_be_shown(file, checkout):
            return
        real = os.path.realpath(file)
        if {(real, ""), (real, scope)} & seen:
            return
        seen.add((real, scope))
        text = read_capped(file) or ""
        text = (split_front_matter(text)[1] if (file, scope) in rules else text).strip()
        imports = [found["path"] for found in _IMPORT.finditer(text) if found["path"]]
        name = os.path.normpath(file).removeprefix(f"{checkout}/")
        yield InstructionFile(name, "" if _only_points(text, imports) else text, scope)
        for path in imports if depth < _MAX_IMPORT_DEPTH else ():
            yield from load(_imported(path, file), scope, depth + 1)

    return [found for file, scope in starts for found in load(file, scope, 0)]


def markdown_files(folder: Path) -> list[Path]:
    """Those in subfolders last. A subfolder may be a link."""
    files = {*folder.rglob("*.md"), *folder.glob("*/**/*.md")}
    return sorted(files, key=lambda file: (len(file.parts), file))


def read_capped(path: Path) -> str | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open_leniently(path) as file:
        text = file.read(MAX_FILE_CHARS)
        return f"{text}\n\n[Cut short. Read the rest in {path.name}.]" if file.read(1) else text


def _folders(checkout: Path) -> list[PurePosixPath]:
    """The subfolders with instructions of their own. git knows which to leave unsearched."""
    patterns = [f":(glob)*/**/{name}" for name in (*INSTRUCTION_FILES, *_PERSONAL)]
    listed = run_git_blocking(checkout, "ls-files", "-zco", "--exclude-standard", "--", *patterns)
    parents = {PurePosixPath(path).parent for path in listed.out.split("\0") if path}
    folders = {folder.parent if folder.name == ".claude" else folder for folder in parents}
    ours = [
        folder
        for folder in folders
        if folder.parts
        and {*DEPENDENCY_FOLDERS, ".claude"}.isdisjoint(folder.parts)
        and not is_fixture(f"{folder}/")
    ]
    return sorted(ours, key=lambda folder: (len(folder.parts), folder))


def _paths_of(rule: Path) -> str:
    found = _PATHS.search(split_front_matter(read_capped(rule) or "")[0] or "")
    lines = found[1].splitlines() if found else []
    patterns = (re.sub(r"""^[\s-]*\[?|\]\s*$|["']""", "", line).strip() for line in lines)
    return ", ".join(filter(None, patterns))


def _imported(path: str, importer: Path) -> Path:
    path = os.path.expanduser(path.replace("\\ ", " ").partition("#")[0].replace("\0", ""))
    file = importer.parent / path
    return file if os.path.isfile(file) else importer.parent / path.rstrip(".,;:!?)")


def _may_be_shown(file: Path, checkout: Path) -> bool:
    """An import or a link must not send a key or a login to a model's maker."""
    real = Path(os.path.realpath(file))
    inside = real.is_relative_to(os.path.realpath(checkout)) and ".git" not in real.parts
    return real.suffix == ".md" or (inside and not is_private(real.name))


def _only_points(text: str, imports: list[str]) -> bool:
    """The second is a link that was checked out as a plain file."""
    only_imports = text.split() == [f"@{path}" for path in imports]
    return only_imports or text.removeprefix("./") in INSTRUCTION_FILES
