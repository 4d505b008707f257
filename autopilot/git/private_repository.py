"""The bare repository behind one pooled worktree, so that a job's git state is its own.

It reads the user's objects, and has copies of their config, refs and hooks. Whatever a job
stashes, configures, tags or prunes stays here, and is gone for the next job. It is written as
plain files, and autopilot runs no git in it, since a job could have configured anything.
"""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.git.user_files import Setting, UserFiles
from autopilot.git.worktrees import copy_filter_keys, delete

# Each of these lets git skip looking at a file, or spreads the index over several.
PLAIN_INDEX = dict.fromkeys(
    ("core.fsmonitor", "core.untrackedCache", "core.splitIndex", "index.sparse"), "false"
)
_OVERRIDES = {
    "core.repositoryFormatVersion": "1",
    "core.bare": "true",
    "core.logAllRefUpdates": "true",
    "url.autopilot-pushes-after-the-checks://.pushInsteadOf": "",
    **PLAIN_INDEX,
}
_COPIED = ("hooks", "info", "shallow", "crypt")  # the last holds transcrypt's filter
_CONFIGS = ("config", "global-config")
_SETUP_MAY_ADD_TO = ("hooks", "info")
_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class PrivateRepository:
    def __init__(self, folder: Path, worktree: Path, user: UserFiles) -> None:
        self.folder = folder
        self.entry = folder / "worktrees" / worktree.name
        self.global_config = folder / "global-config"
        self.after_setup = folder.with_suffix(".setup")
        self._worktree, self._user = worktree, user

    def rebuild(self, head: Sha, branch: str | None, refs: Mapping[str, Sha], index: Path) -> None:
        """All but what was downloaded for LFS and submodules. `refs` go over the user's."""
        user, folder, entry = self._user, self.folder, self.entry
        _empty(folder, "worktrees", "lfs")
        _empty(entry.parent, entry.name)
        _empty(entry, "modules")
        delete(self._worktree / ".git")
        (folder / "refs").mkdir()
        for name in _COPIED:
            _copy(user.common / name, folder / name)
        _copy(user.own / "info/sparse-checkout", entry / "info/sparse-checkout")
        copy_filter_keys(user.own, entry)
        shutil.copy2(index, entry / "index")
        refs = {**refs, f"refs/heads/{branch}": head} if branch else refs
        files = {
            folder / "HEAD": "ref: refs/heads/autopilot-unborn",
            folder / "config": _config([*user.local_config, *_OVERRIDES.items()]),
            self.global_config: _config(user.global_config),
            folder / "objects/info/alternates": str(user.common / "objects"),
            folder / "packed-refs": "\n".join(
                f"{target} {name}" for name, target in {**user.refs, **refs}.items()
            ),
            **{folder / name: f"ref: {target}" for name, target in user.symbolic_refs.items()},
            entry / "HEAD": f"ref: refs/heads/{branch}" if branch else head,
            entry / "commondir": "../..",
            entry / "gitdir": str(self._worktree / ".git"),
            self._worktree / ".git": f"gitdir: {entry}",
        }
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(os.fsencode(text and text + "\n"))

    def save_setup(self) -> None:
        """`setup` may have installed hooks. They then hold whatever an agent does to them."""
        delete(self.after_setup)
        for name in _CONFIGS:
            _copy(self.folder / name, self.after_setup / name)
        for name in _SETUP_MAY_ADD_TO:
            for file in (self.folder / name).glob("*"):
                # Only what it changed, since the user may yet fix a hook of their own.
                if _read(file) != _read(self._user.common / name / file.name) or file.is_dir():
                    _copy(file, self.after_setup / name / file.name, links=True)

    def restore_setup(self) -> None:
        if not self.after_setup.exists():
            return
        for name in (*_CONFIGS, *_SETUP_MAY_ADD_TO):
            delete(self.folder / name)
            if name in _SETUP_MAY_ADD_TO:
                _copy(self._user.common / name, self.folder / name)
            _copy(self.after_setup / name, self.folder / name, links=True)

    def remove(self) -> None:
        delete(self.folder)
        delete(self.after_setup)

    def was_used(self) -> bool:
        """Whether a job has committed, stashed, reset, switched or merged here."""
        return (self.entry / "logs").exists() or bool(self.merging())

    def merging(self) -> list[Sha]:
        """The other side of a merge that it has not committed."""
        return list(map(Sha, _ID.findall(_read(self.entry / "MERGE_HEAD"))))

    def amended(self, commit: Sha) -> bool:
        return bool(re.search(rf"(?m)^{commit} .*\tcommit \(amend\): ", self._reflog()))

    def head(self) -> tuple[str | None, Sha | None]:
        """The branch that the job is on, and its commit."""
        head = _read(self.entry / "HEAD").strip()
        if (branch := head.removeprefix("ref: refs/heads/")) != head:
            return branch, self.refs("heads").get(branch)
        return None, Sha(head) if _ID.fullmatch(head) else None

    def refs(self, kind: str) -> dict[str, Sha]:
        """`kind` is a folder of refs, such as `heads`."""
        folder = self.folder / "refs" / kind
        packed = re.findall(rf"(?m)^(\w+) refs/{kind}/(.+)$", _read(self.folder / "packed-refs"))
        loose = [(_read(file).strip(), str(file.relative_to(folder))) for file in folder.rglob("*")]
        return {name: Sha(id) for id, name in (*packed, *loose) if _ID.fullmatch(id)}

    def fetched(self) -> set[str]:
        """The tips of other people's work that it knows."""
        last = re.findall(r"(?m)^(\w+)\t.* of (?!\.$)", _read(self.entry / "FETCH_HEAD"))
        return {*self.refs("remotes").values(), *filter(_ID.fullmatch, last)}

    def has_own_history(self) -> bool:
        """Whether it has refs or objects that the next rebuild would lose."""
        objects = (folder for folder in self.folder.glob("objects/*") if folder.name != "info")
        folders = (self.folder / "refs", *objects)
        return any(file.is_file() for folder in folders for file in folder.rglob("*"))

    def was_reset_to(self, commit: Sha) -> bool:
        return bool(re.search(rf"(?m)^(?!{commit})\w+ {commit} .*\treset: ", self._reflog()))

    def rebased(self) -> bool:
        """Whether it has rebased the work that it was given, and left it in no other way."""
        moves = re.findall(r"(?m)^(\w+) (?!\1).*\t(checkout:|reset:|.*\(start\):)", self._reflog())
        return bool(moves) and all(how.endswith("(start):") for _, how in moves)

    def _reflog(self) -> str:
        return _read(self.entry / "logs/HEAD")

    def stashes(self) -> list[Sha]:
        ids = re.findall(r"(?m)^\w+ (\w+) ", _read(self.folder / "logs/refs/stash"))
        return [Sha(id) for id in ids if _ID.fullmatch(id)]


def _config(settings: Iterable[Setting]) -> str:
    lines = []
    for key, value in settings:
        section, _, name = key.rpartition(".")
        section, has_subsection, subsection = section.partition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if has_subsection else f"[{section}]")
        lines.append(f"\t{name}" if value is None else f"\t{name} = {_quoted(value)}")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'


def _empty(folder: Path, *kept: str) -> None:
    if folder.is_symlink() or not folder.is_dir():
        delete(folder)
        folder.mkdir(parents=True)
    for child in folder.iterdir():
        if child.name not in kept or child.is_symlink():
            delete(child)


def _copy(source: Path, target: Path, *, links: bool = False) -> None:
    """A link into the user's files would let a job write to them, so it is followed."""
    if links and source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        delete(target)
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            if child.suffix != ".sample":
                _copy(child, target / child.name, links=links)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def _read(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    return ""
