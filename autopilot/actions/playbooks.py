"""Finding and checking playbooks."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from autopilot.config.settings import read_settings
from autopilot.core.graph import waves
from autopilot.core.problems import BadInput, errors
from autopilot.hooks.warnings import hook_warnings
from autopilot.playbooks.loading import resolve_executors
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import (
    PlaybookParseResult,
    file_name,
    playbook_files,
    read_playbook,
    resolve_variables,
)


@dataclass(frozen=True)
class Listed:
    name: str
    path: Path
    description: str  # for one that is not valid, its first fault
    variables: dict[str, str]  # each one's default; empty if it is required


def list_playbooks(checkout: Path) -> list[Listed]:
    """The repository's own, and those that ship."""
    found = []
    for name, path in sorted(playbook_files(checkout).items()):
        reading = read_playbook(path, checkout)
        if playbook := reading.playbook:
            defaults = {key: value or "" for key, value in playbook.variables.items()}
            found.append(Listed(name, path, playbook.description.strip(), defaults))
        else:
            found.append(Listed(name, path, f"not valid: {errors(reading.problems)[0]}", {}))
    return found


def check_playbook(path: Path, checkout: Path, variables: Mapping[str, str]) -> Playbook:
    """Raises BadInput unless it could be run with these variables."""
    reading = read_playbook(path, checkout)
    if reading.playbook is None:
        raise BadInput(*reading.problems)
    resolve_variables(reading.playbook, variables)
    return reading.playbook


def validate_playbook(path: Path, checkout: Path, text: str | None = None) -> PlaybookParseResult:
    """With what the repository's settings mean for it. Never raises."""
    reading = read_playbook(path, checkout, text)
    problems = list(reading.problems)
    try:
        settings, warnings = read_settings(checkout)
        if reading.playbook:
            file = file_name(path, checkout)
            problems += resolve_executors(reading.playbook, file, settings, checkout)[1]
            problems += hook_warnings(reading.playbook.hooks, file, checkout)
    except BadInput as fault:
        return PlaybookParseResult(None, problems + fault.problems)
    return PlaybookParseResult(reading.playbook, problems + warnings)


def playbook_validation_json(path: Path, checkout: Path) -> dict[str, Any]:
    """What `validate --json` prints."""
    reading = validate_playbook(path, checkout)
    return {
        "ok": reading.playbook is not None,
        "problems": [asdict(problem) for problem in reading.problems],
        "waves": waves(reading.playbook.tasks) if reading.playbook else [],
    }
