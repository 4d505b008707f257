"""A plan's files, in the checkout and in the run's own copy, and which of the two counts.

The copy is the plan in force. A file in the checkout replaces it only if somebody has edited it:
what a change of branch, a stash or a clean does to it is no edit.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.plan import Plan
from autopilot.engine.project import Project
from autopilot.plans.reader import PLAN_FILE, PlanParseResult, lone_spec_key, read_plan
from autopilot.runs.identity import RunRef
from autopilot.runs.origin import checked_out, differs_from, is_elsewhere
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import modified
from autopilot.storage.stored_json import read_stored, write_stored

Files = dict[str, bytes]  # by path in the plan folder

_NOT_OF_THE_PLAN = re.compile(r"state\.json|\..*(?<!\.md)")
_UNFINISHED = re.compile(r"\..+\.\d+-\d+\.tmp")  # as `write_atomically` names a file at first


class _History(Stored):
    version: int = 1
    commit: Sha | None = None  # the checkout's, when the copy was last brought up to date
    amended: list[str] = Field(default_factory=list)  # the files that autopilot wrote last
    outdated: dict[str, list[str]] = Field(default_factory=dict)  # digests that are no edit


class PlanFolder:
    def __init__(self, run: RunRef, project: Project) -> None:
        self._run, self._project, self._repo = run, project, project.repo
        self.name, self._lone = run.name, run.lone_spec
        self._visible, self._own = (
            (run.path.parent, run.own_copy.parent) if self._lone else (run.path, run.own_copy)
        )
        self._history_file = run.folder / "plan-files.json"
        self._history = read_stored(self._history_file, _History) or _History()

    def own(self) -> Files:
        return self._read(self._own)

    def visible(self) -> Files:
        return self._read(self._visible)

    def signature(self, is_watched: Callable[[str], bool], *others: str) -> object:
        """Cheap, and different whenever one of these files in the checkout is."""
        found, names = [], filter(is_watched, self._names(self._visible))
        for path in [*(f"{self._visible}/{name}" for name in names), *others]:
            with suppress(OSError):
                status = os.stat(path)
                found.append((path, status.st_mtime_ns, status.st_size, status.st_ino))
        return found

    async def is_away(self) -> bool:
        """Whether the checkout lacks the plan, or is on a branch with a version of its own."""
        run, repo, origin = self._run, self._repo, self._project.origin
        if not (run.path.is_file() if self._lone else run.visible_state_file):
            return True
        return await self.is_on_another_branch() and await differs_from(repo, origin, run.name)

    async def is_on_another_branch(self) -> bool:
        return await is_elsewhere(self._repo, self._project.origin, await checked_out(self._repo))

    async def current(self, *, running: bool) -> tuple[Files, list[str]]:
        """The files with a person's edits, and those for which the checkout's do not count.

        Between runs a person may well undo an edit of their own with git, so only what autopilot
        wrote is then kept against it.
        """
        own, visible, history = self.own(), self.visible(), self._history
        if own == visible or not own:
            return visible, []
        differing = [name for name in own if own[name] != visible.get(name)]
        if await self.is_away():
            return own, differing if visible else []
        kept = []
        for name in differing:
            content, outdated = digest(visible.get(name)), history.outdated.get(name, [])
            as_left = f"{content}@{modified(self._visible / name)}"  # to save it again is an edit
            guarded = running or name in history.amended
            if content in outdated or as_left in outdated:
                kept.append(name)
            elif guarded and (name not in visible or await self._was_reset_by_git(name)):
                kept.append(name)
                history.outdated[name] = [*outdated, as_left]
        return visible | {name: own[name] for name in kept}, kept

    def parse(self, files: Files) -> PlanParseResult:
        run, checkout = self._run, self._repo.checkout
        if files == self.visible():
            return read_plan(run.path, checkout)
        with tempfile.TemporaryDirectory(prefix="autopilot-plan-") as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(content)
            if self._lone:
                key = lone_spec_key(run.path)
                return read_plan(Path(scratch, run.path.name), checkout, folder_name=key)
            return read_plan(Path(scratch), checkout, folder_name=run.path.name)

    def in_force(self, now: Plan) -> Plan:
        """The plan as it last ran, given the checkout's."""
        own = self.own()
        earlier = self.parse(own).plan if own and own != self.visible() else None
        if earlier and self._lone:  # its hold comes from the plan that it lies in
            return replace(earlier, manual_merge=now.manual_merge)
        return earlier or now

    def begin_copy(self) -> None:
        """Later versions reach the copy through `keep`, once they have had their effect."""
        if self._lone and (folder := self._run.enclosing_plan):
            _write(self._own, {PLAN_FILE: (folder / PLAN_FILE).read_bytes()})
        if not (self._own / (self._run.path.name if self._lone else PLAN_FILE)).exists():
            _write(self._own, self.visible())

    async def keep(self, files: Files, amended: Collection[str] = ()) -> None:
        """Makes these the plan in force. autopilot wrote `amended`, and a person the rest."""
        own, visible, history = self.own(), self.visible(), self._history
        edited = {name for name in own if own[name] != files.get(name)}
        history.amended = sorted({*history.amended} - edited | {*amended})
        for name in amended:  # the checkout may lack it, and get the old version back
            history.outdated.setdefault(name, []).append(digest(own.get(name)))
        history.outdated = {
            name: sorted(set(digests))
            for name, digests in history.outdated.items()
            if visible.get(name) != files.get(name)
        }
        history.commit = await self._repo.resolve("HEAD")
        write_stored(self._history_file, history, durable=False)
        _write(self._own, {name: new for name, new in files.items() if own.get(name) != new})
        for name in own.keys() - files.keys():
            (self._own / name).unlink()

    async def write(self, files: Files) -> None:
        """Into the checkout, if the plan is there."""
        if files and not await self.is_away():
            _write(self._visible, files)

    async def restore_amended(self) -> None:
        """Gives the checkout the amendments that it has missed or lost."""
        files, kept = await self.current(running=False)
        if missing := {name: files[name] for name in kept if name in self._history.amended}:
            await self.write(missing)
            await self.keep(self.own())

    def remove_unfinished_writes(self) -> None:
        """Those of a killed run, which a person would else commit with the plan."""
        if self._lone:  # others write beside a spec
            return
        for folder in (self._visible, self._own):
            for file in folder.rglob(".*.tmp"):
                if _UNFINISHED.fullmatch(file.name):
                    file.unlink(missing_ok=True)

    async def _was_reset_by_git(self, name: str) -> bool:
        """Whether git has put back a version that was committed before the copy was made."""
        since, repo, file = self._history.commit, self._repo, self._visible / name
        if not (since and file.is_relative_to(repo.checkout) and await repo.resolve(since)):
            return False
        index = repo.checkout / await repo.git("rev-parse", "--git-path", "index")
        if modified(file) > modified(index):  # git writes its index last, so this was typed
            return False
        path = ("--", f":(literal){file.relative_to(repo.checkout)}")
        return (
            bool(await repo.git("ls-files", *path))
            and await repo.git.query("diff", "--quiet", "HEAD", *path) is not None
            and not await repo.git("rev-list", "-1", f"{since}..HEAD", *path)
        )

    def _names(self, folder: Path) -> Iterator[str]:
        if self._lone:
            yield self._run.path.name
            return
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            prefix = f"{parent}/".removeprefix(f"{folder}/")
            yield from (prefix + name for name in names if not _NOT_OF_THE_PLAN.fullmatch(name))

    def _read(self, folder: Path) -> Files:
        files = {}
        for name in self._names(folder):
            with suppress(OSError):  # gone meanwhile, or unreadable; if it matters, `parse` says so
                if (folder / name).is_file():
                    files[name] = (folder / name).read_bytes()
        return files


def files_of(plan: Plan) -> set[str]:
    """The folder may hold others, such as an editor's backups."""
    return {PLAN_FILE, *(pr.spec_file for pr in plan.prs.values())}


def digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()[:16]


def digest_of(plan: Plan, files: Files) -> str:
    named = [(name, digest(files.get(name))) for name in sorted(files_of(plan))]
    return digest(repr((named, [pr.criteria for pr in plan.prs.values()])).encode())


def _write(folder: Path, files: Files) -> None:
    for name in sorted(files, key=lambda name: name == PLAN_FILE):  # last, as it names the others
        write_atomically(folder / name, files[name], durable=name == PLAN_FILE)
