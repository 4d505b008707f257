"""Gives Codex the checkout's rules, skills, subagents and settings, and none of the worktree's.

Codex takes these from each trusted folder between the project's root and its own. So the folder
above the worktrees becomes that root, and links to the checkout. Its home could hold them too,
but a login in the keyring is tied to the home's path, so that cannot be swapped.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autopilot.agents.cli_files import differs_from_checkout
from autopilot.agents.codex.config import read_config, toml
from autopilot.agents.json_extract import Json, text_at
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.storage.atomic_write import write_atomically

CONFIG = ".codex/config.toml"
_SKILLS = (".agents/skills", ".codex/skills")
_LINKED = (*_SKILLS, ".codex/rules", ".codex/agents")
_MAX_SKILLS = 300  # to turn off: they are one argument, and Linux allows that 128 KiB
# What guides or restrains it. Not what starts a program (hooks, MCP servers) or picks who is paid.
_KEPT = (
    *("agents", "developer_instructions", "features", "tools", "web_search"),
    *("default_permissions", "permissions", "sandbox_workspace_write", "shell_environment_policy"),
)


def project_config(checkout: Path) -> Json:
    """The part of the checkout's config that applies to a job. Raises Unstartable."""
    file = checkout / CONFIG
    try:
        config = read_config(file)
    except (OSError, ValueError) as error:  # going on would drop its restraints
        raise Unstartable(f"{file} cannot be read ({error}); correct it") from None
    for role in agents.values() if isinstance(agents := config.get("agents"), dict) else ():
        if path := text_at(role, "config_file"):
            role["config_file"] = str(file.parent / os.path.expanduser(path))
    return {key: config[key] for key in _KEPT if key in config}


def provide_project(checkout: Path, worktree: Path, config: Json) -> Json:
    """Returns the settings that make Codex use it. Jobs side by side write the same files."""
    worktree = worktree.resolve()
    assert worktree != checkout.resolve(), "the folder above a checkout may be the user's home"
    root = worktree.parent
    for name in _LINKED:
        link = root / name
        link.parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(checkout / name):
            with suppress(FileExistsError):
                link.symlink_to(checkout / name)
        else:
            link.unlink(missing_ok=True)
    lines = (f"{toml(key)} = {toml(value)}\n" for key, value in config.items())
    write_atomically(root / CONFIG, "".join(lines), durable=False)
    unwanted = list(_skills_in(worktree))
    if len(unwanted) > _MAX_SKILLS:  # the others are then offered twice, which does no harm
        unwanted = [file for file in unwanted if differs_from_checkout(file, worktree, checkout)]
    return {
        # Seen from the worktree this path leads out of it, so no PR can move the root by adding it.
        "project_root_markers": [f"../{root.name}/{worktree.name}"],
        # Left undecided, it marks the worktree as trusted, in the user's own config.toml.
        "projects": {
            str(root): {"trust_level": "trusted"},
            str(worktree): {"trust_level": "untrusted"},
        },
        "project_doc_max_bytes": 0,  # the prompt has the checkout's AGENTS.md
        # It loads skills even from a folder that it does not trust.
        "skills.config": [{"path": str(file), "enabled": False} for file in unwanted],
        "features.skill_mcp_dependency_install": False,  # that writes the user's config too
    }


def _skills_in(worktree: Path) -> Iterator[Path]:
    """Links are followed, as `.agents/skills` is often one, but not out of the worktree."""
    folders, seen = [worktree / name for name in _SKILLS], set()
    while folders:
        folder = Path(os.path.realpath(folders.pop()))
        if folder in seen or not folder.is_relative_to(worktree):
            continue
        seen.add(folder)
        with suppress(OSError):
            folders += [child for child in folder.iterdir() if child.is_dir()]
            yield from [folder / "SKILL.md"] if (folder / "SKILL.md").is_file() else []
