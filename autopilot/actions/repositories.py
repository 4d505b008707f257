"""The repositories that `--all` shows. Light to import, and reads files only."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from autopilot.actions.lookup import all_runs
from autopilot.core.problems import BadInput
from autopilot.runs.inbox import Inbox
from autopilot.storage.state_paths import (
    DEMO_PREFIX,
    PLANS,
    RepoStateDir,
    registered_checkouts,
)

_TEMPORARY_DEMO = re.compile(rf"{DEMO_PREFIX}[a-z0-9_]{{8}}")


@dataclass(frozen=True)
class KnownRepository:
    home: RepoStateDir  # `home.folder.name` is unique, lasts, and is safe in a URL
    name: str  # its folder's, with as many parents as tell it from the others
    problem: str | None = None  # why nothing of it can be shown: a whole line, with the fix


def repositories(current: RepoStateDir | None = None) -> list[KnownRepository]:
    """By name: all in which autopilot has worked, but for temporary demos; and `current`."""
    problems: dict[Path, str | None] = {}
    for file, checkout in registered_checkouts().items():
        if checkout is None:
            cause = "does not say which repository it belongs to, until the next run there"
            problems[file.parent] = _with_fix(file.parent, cause)
        elif not _TEMPORARY_DEMO.fullmatch(checkout.name):
            problems[checkout] = _problem(RepoStateDir(checkout))
    if current:
        problems.setdefault(current.checkout, None)
    found = [
        KnownRepository(RepoStateDir(path), _unique_name(path, problems), problem)
        for path, problem in problems.items()
    ]
    return sorted(found, key=lambda each: each.name.casefold())


def forget(path: Path) -> str:
    """Takes a repository that cannot be shown off the list. Its runs' files are kept."""
    for file, checkout in registered_checkouts().items():
        if (checkout or file.parent) not in (path, Path(os.path.realpath(path))):
            continue
        if checkout and _can_be_shown(RepoStateDir(checkout)):
            raise BadInput(f"{path} is still there, and the daemon needs to know of it")
        file.unlink()
        return f"Forgot {path}. What its runs left is still in {file.parent}"
    raise BadInput(f"autopilot knows no repository at {path}. See `autopilot status --all`")


def cannot_be_read(home: RepoStateDir, error: OSError) -> str:
    return _with_fix(home.checkout, f"cannot be read ({error.strerror}: {error.filename})")


def _can_be_shown(home: RepoStateDir) -> bool:
    try:
        all_runs(home)
        Inbox(home).items()
    except OSError:
        return False
    return not _problem(home)


def _problem(home: RepoStateDir) -> str | None:
    try:
        if ".git" not in os.listdir(home.checkout):
            return _with_fix(home.checkout, "is no longer a git repository")
        # A glob finds nothing in a folder that cannot be listed, which would look like no news.
        for folder in (home.checkout / PLANS, home.runs, home.inbox):
            if folder.is_dir():
                os.scandir(folder).close()
    except (FileNotFoundError, NotADirectoryError):
        return _with_fix(home.checkout, "has moved or gone")
    except OSError as error:
        return cannot_be_read(home, error)
    return None


def _with_fix(path: Path, cause: str) -> str:
    return f"{path} {cause}. To be rid of this line: autopilot forget {shlex.quote(str(path))}"


def _unique_name(path: Path, paths: Collection[Path]) -> str:
    others = [other.parts for other in paths if other != path]
    for length in range(1, len(path.parts)):
        if all(other[-length:] != path.parts[-length:] for other in others):
            return "/".join(path.parts[-length:])
    return str(path)
