"""Finding and reading playbooks, with every error reported at once."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autopilot.config.paths import inside, path_error
from autopilot.config.text_files import read_text
from autopilot.config.validation_errors import quoted, suggest
from autopilot.config.yaml import MAX_BYTES, Document, parse_yaml, salvage
from autopilot.core.problems import BadInput, Problem
from autopilot.playbooks import validation
from autopilot.playbooks.model import MAX_TASKS, Phase, Playbook, Task
from autopilot.playbooks.rendering import RenderedTask
from autopilot.storage.state_paths import shipped

FOLDER = "playbooks"
SUFFIXES = (".yml", ".yaml")
MAX_VALUE_CHARS = 30_000  # it has to fit in a command's environment

_INCLUDE = "!include "
_PLACEHOLDERS = {"name": "x", "capability": "research", "prompt": "x", "success": "x.md exists"}


@dataclass(frozen=True)
class PlaybookParseResult:
    playbook: Playbook | None  # with its includes written out; None if there is any error
    problems: list[Problem]


def playbook_files(checkout: Path) -> dict[str, Path]:
    """By name. The repository's own hide those that ship."""
    folders = (shipped("references/playbooks"), checkout / FOLDER)
    files = (file for folder in folders for file in sorted(folder.glob("*.y*ml")))
    return {file.stem: file for file in files if file.suffix in SUFFIXES}


def names_a_playbook(text: str, checkout: Path) -> bool:
    """By its name, or by a file that can be nothing else."""
    is_file = Path(text).suffix.lower() in SUFFIXES and Path(text).stem != "plan"
    return is_file or (text in playbook_files(checkout) and not os.path.exists(text))


def find_playbook(text: str, checkout: Path, cwd: Path | None = None) -> Path:
    """`text` is a file, or the name of a playbook."""
    for start in filter(None, (cwd, checkout)):
        if os.path.isfile(start / text):
            return (start / text).parent.resolve() / Path(text).name
    known = playbook_files(checkout)
    if text not in known:
        raise BadInput(f"there is no playbook {quoted(text)}; {suggest(Path(text).stem, known)}")
    return known[text]


def file_name(path: Path, checkout: Path) -> str:
    return str(path.relative_to(checkout) if path.is_relative_to(checkout) else path)


def read_playbook(path: Path, checkout: Path, text: str | None = None) -> PlaybookParseResult:
    """Never raises. `text` replaces the file's content, for one that is not saved yet."""
    file = file_name(path, checkout)
    try:
        source = read_text(path, file, MAX_BYTES) if text is None else text
        document = parse_yaml(source, file, includes=True)
        playbook = document.validate(Playbook) or _salvaged(document)
        tasks = [
            _with_include(task, n, document, path, checkout)
            for n, task in enumerate(playbook.tasks)
        ]
        playbook = playbook.model_copy(update={"tasks": tuple(tasks)})
        validation.check(playbook, document)
        return PlaybookParseResult(playbook, document.finish())
    except BadInput as error:
        return PlaybookParseResult(None, error.problems)


def missing_variables(playbook: Playbook, given: Mapping[str, str]) -> list[str]:
    return [
        name for name, default in playbook.variables.items() if not (default or given.get(name))
    ]


def resolve_variables(playbook: Playbook, given: Mapping[str, str]) -> dict[str, str]:
    """The value of every variable. Raises BadInput."""
    declared = playbook.variables
    errors = [
        f"{playbook.name} has no variable {quoted(name)}; {suggest(name, declared)}"
        for name in given
        if name not in declared
    ]
    errors += [
        f"the variable {quoted(name)} is required; give it with --var {name}=VALUE"
        for name in missing_variables(playbook, given)
    ]
    errors += [
        f"{quoted(name)} must be UTF-8 text of at most {MAX_VALUE_CHARS:,} characters"
        for name, value in given.items()
        if len(value) > MAX_VALUE_CHARS
        or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value)
    ]
    values = {name: given.get(name, default or "") for name, default in declared.items()}
    for task in () if errors else playbook.tasks:
        rendered = RenderedTask(task, values)
        own = [*filter(None, map(path_error, rendered.checked_files))]
        own += [
            f"bash could run the value of {reference} as an array's subscript; "
            "give one with no `$(`, `${` or backtick after a `[`"
            for reference in dict.fromkeys(rendered.executable_values)
        ]
        errors += [f"in {task.name}, {message}" for message in own]
    if errors:
        raise BadInput(*errors)
    return values


def _salvaged(document: Document) -> Playbook:
    """What fits of an invalid file, each entry in its place, so that the rules can still run."""
    data = document.data if isinstance(document.data, dict) else {}

    def entries(key: str) -> list[Any]:
        return data[key][:MAX_TASKS] if isinstance(data.get(key), list) else []

    parts = {
        "tasks": [salvage(Task, entry, **_PLACEHOLDERS) for entry in entries("tasks")],
        "phases": [salvage(Phase, entry, name="x") for entry in entries("phases")],
    }
    return salvage(Playbook, data | parts, name="x", description="x")


def _with_include(task: Task, n: int, document: Document, path: Path, checkout: Path) -> Task:
    prompt = task.prompt.strip()
    if not prompt.startswith(_INCLUDE) or "\n" in prompt:
        return task
    name = prompt.removeprefix(_INCLUDE).strip().strip("'\"")
    # A playbook that lies elsewhere may include from its own folder.
    root = checkout if inside(checkout, str(path.parent)) else path.parent
    file = inside(root, str(path.parent / name))
    try:
        if file is None or ".git" in file.relative_to(root.resolve()).parts:
            raise BadInput("it leaves the repository; move the file into it")
        if not (text := read_text(file, name)).strip():
            raise BadInput("the file is empty; fill it in")
    except BadInput as error:
        message = f"cannot include {quoted(name)}: {error.problems[0].message}"
        document.error(message, "tasks", n, "prompt")
        return task
    return task.model_copy(update={"prompt": text})
