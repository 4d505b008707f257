"""A repository with its settings, checked: everything that can be wrong before any work starts."""

import os
import shlex
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from autopilot.agents import selection
from autopilot.config.secrets import known_secrets
from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.forges.factory import default_base, find_token, forge_settings
from autopilot.git.repository import Repository
from autopilot.jobs.sandbox import sandbox_error
from autopilot.storage.state_paths import SETTINGS


@dataclass(frozen=True)
class Project:
    repo: Repository
    settings: Settings  # with the agents and the forge filled in
    base: str
    token: str | None
    secrets: Secrets
    warnings: list[Problem]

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


async def open_project(checkout: Path, *, runs_agents: bool = True) -> Project:
    """Raises BadInput with every fault. Writes nothing."""
    repo = Repository(checkout)
    settings, problems = read_settings(checkout)
    forge = await forge_settings(repo, settings)
    settings = selection.with_agents(settings).model_copy(update={"forge": forge})
    base = await default_base(repo, settings)
    problems += await _repository_errors(repo, base, local=forge.kind == "local")
    if runs_agents and settings.runner.kind == "local":
        problems += selection.missing_agents(settings, checkout)
        if settings.sandbox and (fault := sandbox_error()):
            problems.append(Problem(fault, SETTINGS))
    if settings.notify and (fault := missing_extra("apprise", "notify")):
        problems.append(Problem(f"`notify` does nothing: {fault}", SETTINGS, level="warning"))
    if errors(problems):
        raise BadInput(*problems)

    secrets = known_secrets(settings, checkout, os.environ)
    token = None if forge.kind == "local" else await find_token(forge)
    if token:
        secrets = replace(
            secrets, values=secrets.values | {token}, withheld=secrets.withheld | {token}
        )
    return Project(repo, settings, base, token, secrets, problems)


async def _repository_errors(repo: Repository, base: str, *, local: bool) -> list[Problem]:
    faults = []
    if local and not await repo.branch_tip(base):
        if await repo.resolve("HEAD"):
            faults.append(Problem(f"there is no branch {base!r}. Set `base` to one", SETTINGS))
        else:
            faults.append(Problem("this repository has no commits. Make a first one"))
    if (await repo.git.attempt("var", "GIT_COMMITTER_IDENT")).code:
        fix = "Set user.name and user.email with `git config`"
        faults.append(Problem(f"git does not know in whose name to commit. {fix}"))
    return faults
