"""The permission profile that opens Codex's sandbox to what a job needs, and no further."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from autopilot.agents.json_extract import Json, dig, text_at
from autopilot.jobs.agent_protocol import Unstartable, WriteAccess

# Codex keeps these read-only in a workspace. In a worktree they are only files that a PR may edit.
_PROTECTED = (".codex", ".agents", ".aws")


def restrains(project: Json) -> bool:
    """Whether the project asks for something that only Codex's own sandbox can enforce."""
    return bool(_profiles(project)) or not _network(project)


def permission_settings(
    access: WriteAccess, checkout: Path, worktree: Path, project: Json, config: Json
) -> Json:
    """It extends the profile that `config` selects: the user's settings, under the project's."""
    worktree, checkout = worktree.resolve(), checkout.resolve()
    writable = [os.path.realpath(path) for path in (*access.writable, *_writable_roots(config))]
    protected = [str(worktree / name) for name in _PROTECTED]
    inside = [p for p in protected if Path(os.path.realpath(p)).is_relative_to(worktree)]
    if sys.platform == "linux" and (outside := sorted({*protected} - {*inside})):
        raise Unstartable(
            f"{Path(outside[0]).name} is a link out of the repository, with which Codex's sandbox "
            "can run no command. Make it a folder that holds links, or set `sandbox: true`"
        )
    writable += inside
    # Every command would fail on a file that is opened, or on a missing one that is denied.
    paths = {path: "write" for path in writable if not os.path.isfile(path)}
    paths |= {os.path.realpath(path): "read" for path in access.guarded}
    # A file such as `.env` is mostly in the checkout alone, where its rule would not reach.
    denied = [checkout / name for name in _denied(_profiles(config))]
    paths |= {str(path): "deny" for path in denied if "*" in str(path) or os.path.exists(path)}
    profile = {
        "extends": config["default_permissions"] if _profiles(config) else ":workspace",
        "filesystem": paths,
        "network": {"enabled": _network(project)},
    }
    return {"default_permissions": "autopilot", "permissions.autopilot": profile}


def _network(project: Json) -> bool:
    """Open unless the project closes it, since tests download packages and listen on ports."""
    said = [dig(profile, "network", "enabled") for profile in _profiles(project)]
    said.append(dig(project, "sandbox_workspace_write", "network_access"))
    return next((value for value in said if isinstance(value, bool)), True)


def _profiles(config: Json) -> list[Json]:
    """The selected one and those that it extends, without Codex's built-in ones."""
    found: dict[str, Json] = {}
    name = text_at(config, "default_permissions")
    while name not in found and isinstance(profile := dig(config, "permissions", name), dict):
        found[name], name = profile, text_at(profile, "extends")
    return list(found.values())


def _denied(profiles: Sequence[Json]) -> Iterator[str]:
    for profile in profiles:
        if isinstance(rules := dig(profile, "filesystem", ":workspace_roots"), dict):
            yield from (name for name, access in rules.items() if access in ("deny", "none"))


def _writable_roots(config: Json) -> list[Path]:
    """Codex ignores this older setting once a profile is selected."""
    roots = dig(config, "sandbox_workspace_write", "writable_roots")
    paths = [Path(os.path.expanduser(str(root))) for root in roots or ()]
    return [path for path in paths if path.is_absolute()]
