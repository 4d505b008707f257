"""The base and settings that a run keeps, whichever branch the user has checked out since."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import Settings
from autopilot.forges.factory import default_base
from autopilot.git.repository import Repository
from autopilot.git.worktrees import export
from autopilot.runs.run_spec import Origin
from autopilot.storage.state_paths import SETTINGS


async def checked_out(repo: Repository) -> str | None:
    """The checkout's branch, or else its commit."""
    return await repo.current_branch() or await repo.resolve("HEAD")


async def is_elsewhere(repo: Repository, origin: Origin, branch: str | None) -> bool:
    """Whether `branch` is neither where the run began nor its base, so its files are no edits."""
    if origin.began_on is None or branch in (origin.began_on, origin.base):
        return False
    with suppress(BadInput):  # the base was renamed or deleted, and this branch replaces it
        if read_settings(repo.checkout)[0].base == branch:
            return bool(origin.base and await repo.branch_tip(origin.base))
    return True


def settings_in_force(
    checkout: Path, origin: Origin, elsewhere: bool
) -> tuple[Settings, list[Problem]]:
    """Another branch's file is no edit, and nor is a missing one: either might lack `verify`."""
    if origin.settings is None:
        return read_settings(checkout)
    if not elsewhere and (os.path.lexists(checkout / SETTINGS) or not origin.settings):
        settings, problems = read_settings(checkout)
        now, before = as_stored(settings), origin.settings
        changed = ", ".join(key for key in before | now if before.get(key) != now.get(key))
        return settings, problems + _warning(
            changed and f"this run takes up the edits to: {changed}"
        )
    try:
        kept = Settings.model_validate(origin.settings)
    except ValueError:
        fix = f"Switch to {origin.branches}, to have them read from {SETTINGS} again"
        raise BadInput(f"the settings that this run has stored are damaged. {fix}") from None
    with suppress(BadInput):
        if read_settings(checkout)[0] == kept:
            return kept, []
    cause = f"edits count only on {origin.branches}" if elsewhere else "the file is missing"
    return kept, _warning(f"this run keeps its settings: {cause}")


def as_stored(settings: Settings) -> dict[str, object]:
    return settings.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def scheduled_origin(repo: Repository, branch: str | None) -> Origin | None:
    """For a run that a schedule begins: as if the branch where it was added were checked out."""
    tip = await repo.branch_tip(branch) if branch else None
    if tip is None or branch == await repo.current_branch():
        return None
    origin = Origin(began_on=branch)
    with TemporaryDirectory() as folder:
        other = await differs_from(repo, origin, SETTINGS)
        if other:
            await export(repo, tip, SETTINGS, Path(folder, SETTINGS))
        settings, _ = read_settings(repo.checkout, Path(folder) if other else None)
    origin.base = await default_base(repo, settings, branch)
    origin.settings = as_stored(settings)
    return origin


async def differs_from(repo: Repository, origin: Origin, path: str) -> bool:
    """Whether the checkout's branch has a version of its own, which may lack a check or a hold."""
    if Path(path).is_absolute():  # outside the repository
        return False
    state = f":(exclude,literal){path}/state.json"
    for branch in filter(None, (origin.began_on, origin.base)):
        if tip := await repo.resolve(branch):
            diff = ("diff", "--quiet", tip, "HEAD", "--", f":(literal){path}", state)
            if await repo.git.query(*diff) is not None:
                return False
    return True


def _warning(message: str) -> list[Problem]:
    return [Problem(message, SETTINGS, level="warning")] if message else []
