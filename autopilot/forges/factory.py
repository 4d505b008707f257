"""From the settings and the repository's remote to a forge that is ready to use."""

import os
import re
from urllib.parse import urlsplit

from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import ForgeSettings, Settings
from autopilot.core.stops import Halt
from autopilot.forges.address import GITHUB, address_of, hosted_remotes
from autopilot.forges.forge import Forge
from autopilot.forges.local import LocalForge
from autopilot.forges.remote import Remote, fixed_token
from autopilot.forges.tracker import Tracker
from autopilot.git.command import GitError
from autopilot.git.repository import Repository
from autopilot.processes.run import Program, run
from autopilot.storage.state_paths import SETTINGS

_TOKEN_NAMES = {"github": ("GITHUB_TOKEN", "GH_TOKEN"), "gitea": ("GITEA_TOKEN",)}


async def forge_settings(repo: Repository, settings: Settings) -> ForgeSettings:
    """With `kind`, and as far as the remote shows them `url` and `repo`. Uses no network."""
    forge = settings.forge
    if forge.kind == "local":
        return forge
    address = await address_of(repo, forge.remote)
    url = (forge.url or "").rstrip("/") or (address.url if address else None)
    kind = forge.kind or ("github" if url == GITHUB else "local")
    if kind == "local":
        if forge.url:
            message = "forge.url is set but forge.kind is not. Add `kind: gitea` or `kind: github`"
            raise BadInput(Problem(message, SETTINGS))
        return forge.model_copy(update={"kind": kind})
    name = forge.repo or (address.repo if address else None)
    return forge.model_copy(update={"kind": kind, "url": url, "repo": name})


async def local_forge_warnings(
    repo: Repository, declared: ForgeSettings, chosen: ForgeSettings
) -> list[Problem]:
    """Somebody whose remote was not recognised would take "#1 merged" for news of their forge."""
    if declared.kind or chosen.kind != "local" or not (remotes := await hosted_remotes(repo)):
        return []
    if declared.remote in remotes:
        cause = f"the remote {declared.remote} is not recognised as a forge"
        fix = "Set forge.kind to github or gitea, with forge.url"
    else:
        cause = f"no remote named {declared.remote} is on a forge"
        fix = f"Set forge.remote, as to {remotes[0]}"
    message = (
        f"{cause}, so nothing is pushed: PRs exist only in this clone, and merge into its local "
        f"branch. {fix}. If that is what you want, set `forge: {{kind: local}}`"
    )
    return [Problem(message, level="warning")]


async def default_base(repo: Repository, settings: Settings, current: str | None = None) -> str:
    """`current` stands for the branch that is checked out."""
    if settings.base:
        return settings.base
    prefix = f"refs/remotes/{settings.forge.remote}/"
    known = await repo.git.attempt("symbolic-ref", "--quiet", f"{prefix}HEAD")
    # 1: it is not set. A remote that does not exist is reported by `open_forge`.
    if known.code not in (0, 1) and await repo.config(f"remote.{settings.forge.remote}.url"):
        raise GitError(("symbolic-ref",), known)
    if known.out.startswith(prefix):
        return known.out.removeprefix(prefix)
    forge = await forge_settings(repo, settings)
    asked = None if forge.kind == "local" else await _ask_for_default(repo, forge)
    if base := asked or current or await repo.current_branch():
        return base
    raise BadInput(
        f"HEAD is detached, so there is no branch to merge into. Switch to one, or set `base` "
        f"in {SETTINGS}"
    )


async def _ask_for_default(repo: Repository, forge: ForgeSettings) -> str | None:
    token = await find_token(forge)
    source = fixed_token(token) if token else None
    try:
        return await Remote(repo, forge.remote, forge.url, source, timeout=30).default_branch()
    except Halt as halt:  # the current branch would be a guess, and PRs would merge into it
        raise BadInput(
            f"The default branch of {forge.remote} is not known. Set `base` in {SETTINGS}, or run "
            f"`git remote set-head {forge.remote} --auto` ({halt})"
        ) from None


def token_names(forge: ForgeSettings) -> tuple[str, ...]:
    """The environment variables that may hold the token, in order."""
    return (forge.token_env,) if forge.token_env else _TOKEN_NAMES.get(forge.kind or "", ())


async def find_token(forge: ForgeSettings) -> str | None:
    if forge.kind == "local" or (forge.kind == "github" and forge.app):
        return None
    for name in token_names(forge):
        if token := os.environ.get(name, "").strip():
            return token
    if forge.kind == "github" and not forge.token_env:
        return await _token_of_gh(urlsplit(forge.url or GITHUB).netloc)
    return None


async def _token_of_gh(host: str) -> str | None:
    try:
        ended = await run(Program(["gh", "auth", "token", "--hostname", host], timeout=20))
    except OSError:
        return None
    if ended.cut_short:
        fix = "Unlock its keyring, or set GITHUB_TOKEN"
        raise BadInput(f"`gh auth token` did not answer in 20s. {fix}")
    return None if ended.code else ended.out.decode(errors="replace").strip() or None


async def open_forge(repo: Repository, forge: ForgeSettings, token: str | None) -> Forge:
    """`forge` is what `forge_settings` returned."""
    if forge.kind in (None, "local"):
        return LocalForge(repo)
    errors = _settings_errors(forge, token)
    if not await repo.config(f"remote.{forge.remote}.url"):
        errors.append(
            f"there is no git remote named {forge.remote}. "
            f"Run `git remote add {forge.remote} URL`, or set forge.remote"
        )
    if errors:
        raise BadInput(*(Problem(message, SETTINGS) for message in errors))
    if forge.kind == "github":
        from autopilot.forges.github.forge import GitHubForge

        return GitHubForge(repo, forge, token)
    from autopilot.forges.gitea.forge import GiteaForge

    assert token
    return GiteaForge(repo, forge, token)


def open_tracker(repo: Repository, forge: ForgeSettings, token: str | None) -> Tracker | None:
    """None on the local forge, which has no issues. The caller closes it."""
    if forge.kind in (None, "local"):
        return None
    if errors := _settings_errors(forge, token):
        raise BadInput(*(Problem(message, SETTINGS) for message in errors))
    if forge.kind == "github":
        from autopilot.forges.github.tracker import GitHubTracker  # PyGithub is slow to load

        return GitHubTracker(repo, forge, token)
    from autopilot.forges.gitea.tracker import GiteaTracker

    assert token
    return GiteaTracker(repo, forge, token)


def _settings_errors(forge: ForgeSettings, token: str | None) -> list[str]:
    errors = []
    if not re.fullmatch(
        r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", forge.url or ""
    ):
        errors.append(
            "forge.url must be the forge's web address, with no login in it. "
            "Set it like `url: https://git.example.com`"
        )
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", forge.repo or ""):
        errors.append("forge.repo must name the repository. Set it like `repo: owner/name`")
    if forge.app and forge.kind != "github":
        errors.append("forge.app is for GitHub only. Remove it, and use a token")
    if not token and not (forge.app and forge.kind == "github"):
        login = ", or run `gh auth login`" if forge.kind == "github" and not forge.token_env else ""
        errors.append(f"there is no token for {forge.kind}. Set {token_names(forge)[0]}{login}")
    if token and not re.fullmatch(r"[!-~]+", token):
        errors.append("the forge's token holds a space or an odd character. Copy it again")
    return errors
