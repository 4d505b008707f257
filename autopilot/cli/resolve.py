"""Turns a command's arguments into what they name: a repository, a run, variables, a duration."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.lookup import find_run
from autopilot.cli.terminal import point_commands_at
from autopilot.core.base import parse_duration
from autopilot.core.problems import BadInput
from autopilot.git.locate import find_checkout
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir, user_folder

VarOption = Annotated[list[str] | None, Parameter(json_list=False)]


def here(path: str | Path | None = None) -> RepoStateDir:
    """The repository that holds `path`, if that is an absolute one in any; else the current one."""
    # A revert's plan lies in the state folder, which may lie in a repository of dotfiles.
    if path and Path(path).is_absolute() and not Path(path).is_relative_to(user_folder().resolve()):
        for folder in (Path(path), *Path(path).parents):
            if (folder / ".git").exists():
                return RepoStateDir(find_checkout(folder))
    return RepoStateDir(find_checkout(Path.cwd()))


def here_if_any() -> RepoStateDir | None:
    """For the commands that also work outside a repository."""
    try:
        return here()
    except (BadInput, FileNotFoundError):  # the latter: the current folder has been deleted
        return None


def run_named(plan: str) -> RunRef:
    run = find_run(here(plan), plan, Path.cwd())
    if Path(plan).is_absolute() and run.home != here_if_any():
        point_commands_at(run.home.checkout)
    os.chdir(run.home.checkout)  # we may be in a worktree that the run is about to reuse
    return run


def read_variables(pairs: list[str] | None) -> dict[str, str]:
    if bad := [pair for pair in pairs or () if not pair.partition("=")[0] or "=" not in pair]:
        raise BadInput(*(f"--var {pair!r} is not NAME=VALUE" for pair in bad))
    return dict(pair.split("=", 1) for pair in pairs or ())


def read_duration(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise BadInput(f"{flag}: {error}") from None
