"""A repository with the settings in force, checked before any work starts."""

import os
import shlex
import sys
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from autopilot.agents import selection
from autopilot.config.copy_globs import copy_sources
from autopilot.config.secrets import known_secrets
from autopilot.core.claims import covers
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.forges.factory import default_base, find_token, forge_settings, local_forge_warnings
from autopilot.gates.leaks import without_examples
from autopilot.git.deadlines import follow_job_timeout
from autopilot.git.repository import Repository
from autopilot.jobs.sandbox import sandbox_error
from autopilot.runs.origin import as_stored, checked_out, is_elsewhere, settings_in_force
from autopilot.runs.run_spec import Origin
from autopilot.storage.state_paths import SETTINGS


@dataclass(frozen=True)
class Project:
    repo: Repository
    settings: Settings  # with the agents and the forge filled in
    base_branch: str
    token: str | None
    secrets: Secrets
    warnings: list[Problem]
    origin: Origin = field(default_factory=Origin)  # for a run to store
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
    checkout: Path, *, runs_agents: bool = True, earlier: Origin | None = None
) -> Project:
    """With the base and settings of an `earlier` start. Raises BadInput. Writes nothing."""
    repo, earlier = Repository(checkout), earlier or Origin()
    branch = await checked_out(repo)
    elsewhere = await is_elsewhere(repo, earlier, branch)
    declared, problems = settings_in_force(checkout, earlier, elsewhere)
    follow_job_timeout(declared.limits.job_timeout)
    forge = await forge_settings(repo, declared)
    problems += await local_forge_warnings(repo, declared.forge, forge)
    settings = selection.with_agents(declared).model_copy(update={"forge": forge})
    base = settings.base or earlier.base or await default_base(repo, settings)
    # `cancel` and `skip` must work on a run whose base is gone.
    if forge.kind == "local" and (runs_agents or base != earlier.base):
        problems += await _base_errors(repo, base, remembered=base == earlier.base)
    if (await repo.git.attempt("var", "GIT_COMMITTER_IDENT")).code:
        fix = "Set user.name and user.email with `git config`"
        problems.append(Problem(f"git does not know in whose name to commit. {fix}"))
    if runs_agents and settings.runner.kind == "local":
        problems += selection.missing_agents(settings, checkout)
        if settings.sandbox and (error := sandbox_error()):
            problems.append(Problem(error, SETTINGS))
    if settings.notify and (error := missing_extra("apprise", "notify")):
        problems.append(Problem(f"`notify` does nothing: {error}", SETTINGS, level="warning"))
    if errors(problems):
        raise BadInput(*problems)

    branches = "refs/heads" if forge.kind == "local" else f"refs/remotes/{forge.remote}"
    problems += await _command_warnings(repo, settings, f"{branches}/{base}")
    secrets = known_secrets(settings, checkout, os.environ)
    if settings.copied:
        secrets = await without_examples(repo, f"{branches}/{base}", secrets)
    token = None if forge.kind == "local" else await find_token(forge)
    if token:
        secrets = replace(
            secrets, values=secrets.values | {token}, withheld=secrets.withheld | {token}
        )
    origin = Origin(base=base, began_on=earlier.began_on or branch, settings=as_stored(declared))
    return Project(repo, settings, base, token, secrets, problems, origin, elsewhere)


async def _command_warnings(repo: Repository, settings: Settings, base_ref: str) -> list[Problem]:
    found = []
    if settings.verify_quick and not settings.verify:
        found.append("`verify` is not set, so `verify_quick` also runs on what lands. Set `verify`")
    if settings.setup_inputs and not settings.setup:
        found.append("`setup_inputs` does nothing without `setup`. Set that, or remove it")
    elif settings.setup_inputs and (tip := await repo.resolve(base_ref)):
        files, copies = await repo.files(tip), copy_sources(settings, repo.checkout)
        found += [
            f"`setup_inputs` has {entry!r}, which matches no file on the base or in `copy`. "
            "Correct it, or `setup` may be skipped when it is due"
            for entry in settings.setup_inputs
            if not any(covers((entry,), path) for path in (*copies, *files))
            and not covers(tuple(copies), entry)
        ]
    return [Problem(message, SETTINGS, level="warning") for message in found]


async def _base_errors(repo: Repository, base: str, *, remembered: bool) -> list[Problem]:
    if await repo.branch_tip(base):
        return []
    if not await repo.resolve("HEAD"):
        return [Problem("this repository has no commits. Make a first one")]
    fix = "Switch to the one that replaces it, and set `base` to that"
    message = f"there is no branch {base!r}. {fix if remembered else 'Set `base` to one'}"
    return [Problem(message, SETTINGS)]
