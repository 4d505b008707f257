"""What a job's private repository takes from the user's: its config files and its refs."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder, own_folder

_FORMAT = ("extensions.objectformat", "extensions.partialclone")  # git reads these from no include


@dataclass(frozen=True)
class UserFiles:
    common: Path  # the git folder that their worktrees share
    own: Path  # that of their checkout. The same, unless it is a linked worktree
    global_configs: list[Path]
    local_configs: list[Path]
    extensions: dict[str, str]
    refs: dict[str, str]  # branches, tags and remote-tracking branches
    symbolic_refs: dict[str, str]
    sparse: bool

    @classmethod
    async def read(cls, repo: Repository) -> Self:
        config, refs = await asyncio.gather(
            repo.git("config", "--list", "--show-scope", "--show-origin", "-z"),
            repo.git(
                *("for-each-ref", "--format=%(refname) %(objectname) %(symref)"),
                *("refs/heads", "refs/tags", "refs/remotes"),
            ),
        )
        fields = config.split("\0")
        entries = list(zip(fields[::3], fields[1::3], fields[2::3], strict=False))
        values = dict(entry.partition("\n")[::2] for _, _, entry in entries)
        rows = [line.split(" ") for line in refs.split("\n") if line]
        return cls(
            common=await common_folder(repo),
            own=await own_folder(repo),
            global_configs=_files(repo.checkout, entries, "global"),
            local_configs=_files(repo.checkout, entries, "local", "worktree"),
            extensions={key: values[key] for key in _FORMAT if key in values},
            refs={name: target for name, target, link in rows if not link},
            symbolic_refs={name: link for name, _, link in rows if link},
            sparse="core.sparsecheckout" in values,
        )


def _files(checkout: Path, entries: list[tuple[str, str, str]], *scopes: str) -> list[Path]:
    """The files to include, in order. What they include comes along by itself, but for an
    `includeIf "gitdir:…"`, which would not match in the state folder.
    """
    files: dict[str, bool] = {}
    before = ""
    for scope, origin, entry in entries:
        if scope in scopes:
            comes_along = before.startswith(("include.", "includeif.")) and not before.startswith(
                "includeif.gitdir"
            )
            files.setdefault(origin, not comes_along)
        before = entry if scope in scopes else ""
    names = (origin.removeprefix("file:") for origin, needed in files.items() if needed)
    return [Path(os.path.abspath(checkout / name)) for name in names]
