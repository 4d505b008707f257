"""What a job's private repository takes from the user's: its config and its refs."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from autopilot.git.checkouts import checkouts_of
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder, own_folder

Setting = tuple[str, str | None]  # a key with no value means true

_HOOKS_PATH = "core.hookspath"
# What was included is listed already. The rest is about that one folder, or is a way to push.
_NOT_COPIED = re.compile(
    r"include(if)?\..*|core\.(bare|worktree|repositoryformatversion|hookspath)"
    r"|extensions\.(?!objectformat|partialclone).*|url\..*\.pushinsteadof|remote\..*\.pushurl"
)


@dataclass(frozen=True)
class UserFiles:
    common: Path  # the git folder that their worktrees share
    own: Path  # that of their checkout. The same, unless it is a linked worktree
    checkouts: list[Path]  # all their worktrees
    global_config: list[Setting]
    local_config: list[Setting]
    hooks_path: Path | None  # relative if it lies in the checkout; None for git's own folder
    refs: dict[str, str]  # branches, tags and remote-tracking branches
    symbolic_refs: dict[str, str]
    sparse: bool
    sees_modes: bool  # `core.fileMode`

    @classmethod
    async def read(cls, repo: Repository) -> Self:
        config, refs = await asyncio.gather(
            repo.git("config", "--list", "--show-scope", "-z"),
            repo.git(
                *("for-each-ref", "--format=%(refname) %(objectname) %(symref)"),
                *("refs/heads", "refs/tags", "refs/remotes"),
            ),
        )
        fields, common = config.split("\0"), await common_folder(repo)
        settings = list(zip(fields[::2], map(_setting, fields[1::2]), strict=False))
        values = dict(setting for _, setting in settings)
        copied = [(scope, each) for scope, each in settings if not _NOT_COPIED.fullmatch(each[0])]
        hooks = _hooks_path(values.get(_HOOKS_PATH), repo.checkout, common)
        local = [each for scope, each in copied if scope in ("local", "worktree")]
        rows = [line.split(" ") for line in refs.split("\n") if line]
        return cls(
            common=common,
            own=await own_folder(repo),
            checkouts=[checkout.path for checkout in checkouts_of(repo.checkout, common)],
            global_config=[each for scope, each in copied if scope == "global"],
            local_config=[*local, (_HOOKS_PATH, str(hooks))] if hooks else local,
            hooks_path=hooks,
            refs={name: target for name, target, link in rows if not link},
            symbolic_refs={name: link for name, _, link in rows if link},
            sparse="core.sparsecheckout" in values,
            sees_modes=values.get("core.filemode") not in ("false", "no", "off", "0"),
        )


def _hooks_path(value: str | None, checkout: Path, common: Path) -> Path | None:
    """`core.hooksPath`, in a form that leads no worktree back to the user's files."""
    if not value:
        return None
    path = Path(os.path.normpath(checkout / os.path.expanduser(value)))
    if path.resolve() == (common / "hooks").resolve():
        return None
    inside = path.is_relative_to(checkout) and not path.is_relative_to(checkout / ".git")
    return path.relative_to(checkout) if inside else path


def _setting(entry: str) -> Setting:
    key, has_value, value = entry.partition("\n")
    return key, value if has_value else None
