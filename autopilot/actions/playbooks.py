"""Checks a playbook against its variables and the repository's settings."""

from collections.abc import Mapping
from pathlib import Path

from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput
from autopilot.hooks.warnings import hook_warnings
from autopilot.playbooks.loading import resolve_executors
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import (
    PlaybookParseResult,
    file_name,
    read_playbook,
    resolve_variables,
)


def check_playbook(path: Path, checkout: Path, variables: Mapping[str, str]) -> Playbook:
    """Raises BadInput unless it could be run with these variables."""
    parsed = read_playbook(path, checkout)
    if parsed.playbook is None:
        raise BadInput(*parsed.problems)
    resolve_variables(parsed.playbook, variables)
    return parsed.playbook


def validate_playbook(path: Path, checkout: Path, text: str | None = None) -> PlaybookParseResult:
    """Also checks its executors and hooks against the settings. Never raises."""
    parsed = read_playbook(path, checkout, text)
    problems = list(parsed.problems)
    try:
        settings, warnings = read_settings(checkout)
        if parsed.playbook:
            file = file_name(path, checkout)
            problems += resolve_executors(parsed.playbook, file, settings, checkout)[1]
            problems += hook_warnings(parsed.playbook.hooks, file, checkout)
    except BadInput as error:
        return PlaybookParseResult(None, problems + error.problems)
    return PlaybookParseResult(parsed.playbook, problems + warnings)
