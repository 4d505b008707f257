"""A repository with the settings in force, checked before any work starts."""

import os
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from autopilot.agents import selection
from autopilot.config.secrets import known_secrets
from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.forges.factory import default_base, find_token, forge_settings
from autopilot.git.repository import Repository
from autopilot.jobs.sandbox import sandbox_error
from autopilot.runs.run_spec import RunSpec
from autopilot.storage.state_paths import SETTINGS


@dataclass(frozen=True)
class Project:
    repo: Repository
    settings: Settings  # with the agents and the forge filled in
    base_branch: str
    token: str | None
    secrets: Secrets
    warnings: list[Problem]
    # For a run to remember: autopilot.yaml as it was taken up, and where the checkout was.
    declared: dict[str, Any] | None = None
    began_on: str | None = None
    on_another_branch: bool = False

    @property
    def hosted(self) -> bool:
        return self.settings.forge.kind != "local"


def missing_extra(module: str, extra: str) -> str | None:
    """What to tell the user, if an optional dependency is not installed."""
    if find_spec(module):
        return None
    pip = f"{shlex.quote(sys.executable)} -m pip"  # under pipx, the pip on PATH is another's
    return (
        f"the `{extra}` extra (pr-autopilot[{extra}]) is not installed. "
        f"In autopilot's source folder, run: {pip} install '.[{extra}]'"
    )


async def open_project(
    checkout: Path, *, runs_agents: bool = True, earlier: RunSpec | None = None
) -> Project:
    """With the base and settings of an `earlier` start. Raises BadInput. Writes nothing."""
    repo, earlier = Repository(checkout), earlier or RunSpec(target="")
    branch = await repo.current_branch() or await repo.resolve("HEAD")
    elsewhere = earlier.began_on is not None and branch not in (earlier.began_on, earlier.base)
    settings, problems = _settings_in_force(checkout, earlier, elsewhere)
    declared = settings.model_dump(mode="json", by_alias=True, exclude_unset=True)
    forge = await forge_settings(repo, settings)
    settings = selection.with_agents(settings).model_copy(update={"forge": forge})
    base = settings.base or earlier.base or await default_base(repo, settings)
    problems += await _repository_errors(repo, base, local=forge.kind == "local")
    if runs_agents and settings.runner.kind == "local":
        problems += selection.missing_agents(settings, checkout)
        if settings.sandbox and (error := sandbox_error()):
            problems.append(Problem(error, SETTINGS))
    if settings.notify and (error := missing_extra("apprise", "notify")):
        problems.append(Problem(f"`notify` does nothing: {error}", SETTINGS, level="warning"))
    if errors(problems):
        raise BadInput(*problems)

    secrets = known_secrets(settings, checkout, os.environ)
    token = None if forge.kind == "local" else await find_token(forge)
    if token:
        secrets = replace(
            secrets, values=secrets.values | {token}, withheld=secrets.withheld | {token}
        )
    began_on = earlier.began_on or branch
    return Project(repo, settings, base, token, secrets, problems, declared, began_on, elsewhere)


def _settings_in_force(
    checkout: Path, earlier: RunSpec, elsewhere: bool
) -> tuple[Settings, list[Problem]]:
    """Another branch's file is no edit, and nor is a missing one: either might lack `verify`."""
    missing = earlier.settings and not os.path.lexists(checkout / SETTINGS)
    if earlier.settings is None or not (elsewhere or missing):
        return read_settings(checkout)
    try:
        kept = Settings.model_validate(earlier.settings)
    except ValueError:
        fix = f"Switch to {earlier.began_on}, to have them read from {SETTINGS} again"
        raise BadInput(f"the settings that this run has stored are damaged. {fix}") from None
    with suppress(BadInput):
        if read_settings(checkout)[0] == kept:
            return kept, []
    branches = " or ".join(dict.fromkeys(filter(None, (earlier.began_on, earlier.base))))
    cause = f"edits count only on {branches}" if elsewhere else "the file is missing"
    return kept, [Problem(f"this run keeps its settings: {cause}", SETTINGS, level="warning")]


async def _repository_errors(repo: Repository, base: str, *, local: bool) -> list[Problem]:
    found = []
    if local and not await repo.branch_tip(base):
        if await repo.resolve("HEAD"):
            found.append(Problem(f"there is no branch {base!r}. Set `base` to one", SETTINGS))
        else:
            found.append(Problem("this repository has no commits. Make a first one"))
    if (await repo.git.attempt("var", "GIT_COMMITTER_IDENT")).code:
        fix = "Set user.name and user.email with `git config`"
        found.append(Problem(f"git does not know in whose name to commit. {fix}"))
    return found
